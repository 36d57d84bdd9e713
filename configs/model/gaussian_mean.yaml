name: gaussian_mean
radius: null  # the mean is known to lie in [-radius, radius]; unbounded if unset
