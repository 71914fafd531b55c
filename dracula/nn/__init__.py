"""What all the networks share: layers, the training loop, augmentation and calibration."""
