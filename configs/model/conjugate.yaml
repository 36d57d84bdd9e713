name: conjugate
family: null  # normal_normal, beta_binomial, dirichlet_multinomial or gamma_poisson
prior_sd: null  # normal_normal: the prior's standard deviation, in each of p coordinates
prior_sds: null  # normal_normal: or one for each coordinate, which sets p
correlation: null  # normal_normal: between any two coordinates of the noise
a: null  # beta_binomial: the prior is Beta(a, b)
b: null
shapes: null  # dirichlet_multinomial: the prior's shapes, one for each category
shape: null  # gamma_poisson: the prior's shape and rate
rate: null
weights: null  # of the coordinates in the squared error
