"""Problems whose answers are known, on which the general bounds are tried."""
