"""
Restoring a picture
===================

A dictionary of patches is learned on the damaged picture itself. It can rebuild what repeats,
such as edges and stripes, and it cannot rebuild noise.
"""

import matplotlib.pyplot as plt
import numpy as np

from ksparse import vision

rng = np.random.default_rng(0)
y, x = np.mgrid[:128, :128]
picture = np.where(x > y, 170 + 50 * np.sin(x / 2), 40 + y / 2)
picture[np.hypot(x - 48, y - 64) < 28] = 235

noisy = picture + rng.normal(0, 40, picture.shape)
missing = rng.random(picture.shape) < 0.6
pierced = np.where(missing, 0, picture)
panels = {
    "noisy": noisy,
    "denoised": vision.denoise(noisy),
    "60% missing": pierced,
    "inpainted": vision.inpaint(pierced, missing),
}

_, axes = plt.subplots(2, 2, figsize=(6, 6.4), layout="constrained")
for ax, (name, image) in zip(axes.flat, panels.items(), strict=True):
    error = np.sqrt(np.mean((image - picture) ** 2))
    ax.imshow(image, cmap="gray", vmin=0, vmax=255)
    ax.set_title(f"{name}: error {error:.0f}")
    ax.set_axis_off()
plt.savefig("restore_picture.png")
