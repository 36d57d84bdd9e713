# n draws from a Hölder density on [-1, 1]. The loss is pointwise or l2.
name: density
smoothness: null  # The Hölder exponent β, from 0.1 to 6.
holder: null  # The Hölder constant L.
width: null  # The bump's width, under the pointwise loss. Optimised for each bound if unset.
bumps: null  # The number of signs, under the l2 loss. Optimised for each bound if unset.
weight: null  # The probability of +1 in the prior of chapman_robbins. Optimised if unset.
