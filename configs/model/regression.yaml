# n noisy values of a Lipschitz function on [0, 1]^d. The loss is pointwise, l2, empirical or sup.
name: regression
design: null  # random (uniform) or fixed (a lattice).
lipschitz: null  # The Lipschitz constant L.
point: null  # Where the pointwise loss is taken: corner or centre.
resolution: null  # The number of places along each axis at which the other losses are taken.
