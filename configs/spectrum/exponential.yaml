# λ_j = exp(−alpha·j). p may be inf.
name: exponential
alpha: null  # The rate of decay.
