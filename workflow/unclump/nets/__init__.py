"""What the network methods share: U-Net parts, augmentation, training, tiling and peaks."""
