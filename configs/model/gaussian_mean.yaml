name: gaussian_mean
radius: null  # the mean is known to lie in [-radius, radius]; unbounded if unset
theta: null  # measure risks at this mean, rather than under the least favourable prior
