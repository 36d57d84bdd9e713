title: The threshold for the frequency of a tone
claim: >-
  The maximum of the periodogram meets the Cramér–Rao bound at a high signal-to-noise ratio. Below a
  threshold it picks a wrong peak often enough to lie far above that bound.

model: {name: "simlab.experiments.models:Tone"}
theta: [[0.7, 0.3]]
n: 16
snr_db: [-12, -10, -8, -6, -4, -2, 0, 2, 4, 6, 8, 10]
estimators: ["simlab.experiments.models:periodogram"]
reference: "simlab.experiments.models:periodogram"
rtol: 0.02

check:
  - says: The Cramér–Rao bound is 6/(SNR·n·(n² − 1))
    value: cramer_rao * 10**(snr_db / 10) * n * (n**2 - 1) / 6
    between: [0.9999, 1.0001]
  - says: From 6 dB on, the periodogram is within 15% of that bound
    where: snr_db >= 6
    value: periodogram / cramer_rao
    between: [0.9, 1.15]
  - says: From −2 dB down, it is over 30 times the bound
    where: snr_db <= -2
    value: periodogram / cramer_rao
    between: [30, 300]
  - says: Barankin's bound has a threshold too, but only below −5 dB
    where: snr_db <= -10
    value: barankin / cramer_rao
    between: [5, 1000]
  - says: From −4 dB on, the two bounds agree to 1%
    where: snr_db >= -4
    value: barankin / cramer_rao
    between: [1, 1.01]
