# A few leading eigenvalues over a flat bulk.
name: spiked
spikes: null  # The leading eigenvalues themselves, decreasing. Their number is the default d.
height: null  # Or d equal ones of this size.
noise: null  # All the other eigenvalues.
