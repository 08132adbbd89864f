# The jacket paper's single-scale comparator. It gives no kernel size; 3 is ours.
- conv: {filters: 32, kernel: 3, padding: same}
- leaky-relu
- conv: {filters: 64, kernel: 3, padding: same}
- leaky-relu
- conv: {filters: 128, kernel: 3, padding: same}
- leaky-relu
- flatten
- dense: 128
- leaky-relu
