# Figures from the two papers. unclump shows these as published, and computes all others.
# A pair is a mean and its standard deviation. Percentages are given as fractions.

arteta2012_table1:
  source: Arteta et al. 2012, table 1
  columns: [precision, recall, F1, distance, count_error]
  rows:
    Arteta et al. (S+I): [0.8699, 0.9003, 0.8848, [1.68, 2.55], [2.90, 2.13]]
    LIPSyM: [0.7021, 0.7008, 0.6984, [3.14, 0.93], [4.30, 3.09]]
    Bernardis and Yu: [null, null, null, [3.13, 3.08], [12.7, 8.70]]
    Kuse et al.: [0.6523, 0.6999, 0.6729, [3.04, 3.40], [14.01, 4.40]]
    Cheng et al.: [null, null, null, [8.10, 6.98], [6.98, 12.5]]
    Graf et al.: [null, null, null, [7.60, 6.30], [24.5, 16.2]]
    Panagiotakis et al.: [null, null, null, [2.87, 3.80], [14.23, 6.30]]

arteta2012_f1:
  source: Arteta et al. 2012, read from the authors' poster to about ±0.005
  columns: [S+I, B+I, DC, Bernardis and Yu]
  rows:
    histopathology: [0.885, 0.862, 0.821, null]
    hek: [0.821, 0.815, 0.709, 0.851]
    hela: [0.876, 0.847, 0.828, 0.845]

boehm2018_table1:
  source: Böhm et al. 2018, table 1
  columns: [dice_above, DC, FNo, TPp, FPp]
  rows:
    healthy: [0.7, [0.930, 0.055], [0.128, 0.068], [0.939, 0.066], [0.000, 0.000]]
    diseased: [0.7, [0.904, 0.099], [0.500, 0.336], [0.934, 0.069], [0.000, 0.000]]
    diseased@0.5: [0.5, [0.816, 0.152], [0.250, 0.194], [0.858, 0.137], [0.000, 0.000]]
    all: [0.7, [0.929, 0.057], [0.129, 0.067], [0.939, 0.066], [0.000, 0.000]]

boehm2018_table2:
  source: Böhm et al. 2018, table 2
  columns: [DC, FNo, TPp, FPp]
  rows:
    Phoulady et al.: [[0.831, 0.079], [0.408, 0.163], [0.927, 0.098], [0.003, 0.002]]
    Ramalho et al.: [[0.856, 0.078], [0.501, 0.180], [0.899, 0.113], [0.002, 0.001]]
    Lee and Kim: [[0.879, 0.087], [0.434, 0.168], [0.877, 0.123], [0.001, 0.001]]
    Böhm et al.: [[0.863, 0.074], [0.370, 0.141], [0.895, 0.107], [0.001, 0.001]]
    Böhm et al., plus: [[0.855, 0.072], [0.334, 0.141], [0.912, 0.099], [0.002, 0.001]]
