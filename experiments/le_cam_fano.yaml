title: The lecture notes' four regression examples
claim: >-
  For Lipschitz regression, Le Cam's two points give the rate at a point, under a random and a fixed
  design. They fail under the sup loss, where many hypotheses give (log n/n)^(2/3). Fano's and
  Assouad's bounds give the rate in L².

model: {name: regression}
estimators: [kernel]
rtol: 0.02
certify: false
cells:
  - {loss: pointwise, design: [random, fixed], d: [1, 2], n: [256, 1024, 4096, 16384]}
  - {loss: sup, at: kinks, design: fixed, d: 1, n: [256, 1024, 4096, 16384]}
  - {loss: l2, at: kinks, design: random, d: 1, n: [256, 512, 1024, 2048, 4096]}
  - {loss: l2, at: kinks, design: random, d: 1, n: [1e5, 1e6, 1e7, 1e8, 1e9, 1e10], estimators: []}

check:
  - says: "Examples 1 and 2: at a point, Le Cam's bound and the kernel have the slope −2/(2+d)"
    where: loss == "pointwise"
    take: slope
    value: [le_cam_kl, kernel]
    between: [-2 / (2 + d) - 0.05, -2 / (2 + d) + 0.05]
    x: n
    by: [design, d]
    draw: false
  - says: "Example 3: under the sup loss, two points that agree on the design give only 1/n²"
    where: loss == "sup"
    value: le_cam_sine * 32 * pi**2 * n**2
    between: [1, 1]
  - says: "Example 3, finished: many hypotheses and the kernel have the rate (log n/n)^(2/3)"
    where: loss == "sup"
    let: {rate: (log(n) / n)**(2/3)}
    value: {bound from many signs: signs / rate, kernel: kernel / rate}
    between: [0.15, 0.8]
    label: ratio to the rate
    x: n
  - says: "Example 4: in L², Assouad's bound and the kernel have the slope −2/(2+d)"
    where: loss == "l2" and n < 1e5
    take: slope
    value: [assouad, kernel]
    between: [-2 / (2 + d) - 0.05, -2 / (2 + d) + 0.05]
    x: n
    draw: false
  - says: Fano's bound has that slope too, but only from n = 1e7 on
    where: loss == "l2"
    once: n >= 1e7
    take: slope
    value: [fano, assouad]
    between: [-2 / (2 + d) - 0.02, -2 / (2 + d) + 0.02]
    label: bound
    x: n
