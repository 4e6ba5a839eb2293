"""Training of the scene network and of SalGAN. Run it as ``python -m lookalike_training.scene``."""
