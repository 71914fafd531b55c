"""What is fitted: reducers, clusterers, the map, the classifier, and the Model that holds them."""
