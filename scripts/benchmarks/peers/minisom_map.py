"""Train MiniSom and print its quantisation error: minisom_map.py FEATURES MASK UPDATES"""

import sys

import numpy as np
from minisom import MiniSom

features = np.loadtxt(sys.argv[1])[np.loadtxt(sys.argv[2]) == 1]
som = MiniSom(10, 10, features.shape[1], sigma=4.5, learning_rate=0.5, random_seed=200)
som.random_weights_init(features)
som.train_random(features, int(sys.argv[3]))
print(som.quantization_error(features))
