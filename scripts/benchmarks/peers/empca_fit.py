"""Fit six components to prep_data/ and print χ² per pixel: empca_fit.py dracula|wpca"""

import sys

import numpy as np

matrix, errors = np.loadtxt("prep_data/matrix.dat"), np.loadtxt("prep_data/errors.dat")
if sys.argv[1] == "wpca":
    import sklearn.utils.validation

    # wpca passes a keyword that scikit-learn has since renamed.
    checked = sklearn.utils.validation.check_array
    sklearn.utils.validation.check_array = lambda array, force_all_finite=True, **options: checked(array, **options)
    from wpca import EMPCA

    rebuilt = EMPCA(6, random_state=0).fit_reconstruct(matrix, weights=1 / errors)
else:
    from dracula import EMPCA

    model = EMPCA(6)
    rebuilt = model.inverse_transform(model.fit_transform(matrix, errors=errors))
print((((matrix - rebuilt) / errors) ** 2).mean())
