# λ_j = j^(−alpha−1). p may be inf.
name: polynomial
alpha: null  # The rate of decay.
