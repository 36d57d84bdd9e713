# n rows from N(0, UΛUᵀ). Estimate the inner product of eigenvector d with a given direction.
name: functional
direction: null  # Its leading entries; the rest are 0. All equal, with length 1, if unset.
concentration: null  # The k ≥ 1 of the prior cos²(kt). The one with the best bound if unset.
