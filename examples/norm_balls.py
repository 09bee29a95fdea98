"""
The balls of four norms
=======================

A solution tends to land on a corner or an edge of the penalty's unit ball, so those show
which patterns of zeros it favours. In the hierarchy, the first variable is the parent of
the other two, which are selected only with it.
"""

import matplotlib.pyplot as plt
import numpy as np

import ksparse

NORMS = {
    "l2: no zeros": ksparse.penalties.Group(3),
    "l1: any zeros": ksparse.penalties.L1(),
    "Groups {1, 2} and {3}": ksparse.penalties.Group([[0, 1], [2]]),
    "Hierarchy": ksparse.penalties.DAG([(0, 1), (0, 2)]),
}
around, down = np.meshgrid(np.linspace(0, 2 * np.pi, 65), np.linspace(0, np.pi, 33))
sphere = np.stack(
    [np.cos(around) * np.sin(down), np.sin(around) * np.sin(down), np.cos(down)]
)

figure = plt.figure(figsize=(11, 3), layout="constrained")
for place, (title, norm) in enumerate(NORMS.items(), 1):
    print(f"{title}: the norm of (1, 1, 1) is {norm.value(np.ones(3)):.2f}")
    ball = sphere / np.apply_along_axis(norm.value, 0, sphere)
    ax = figure.add_subplot(1, 4, place, projection="3d", title=title)
    ax.plot_surface(*ball, rstride=1, cstride=1, linewidth=0, antialiased=False)
    ax.set_box_aspect(np.ptp(ball, axis=(1, 2)), zoom=1.2)
    ax.view_init(18, 25)
    ax.set_axis_off()
plt.savefig("norm_balls.png")
