# The weld-crack paper's network for a crack's length. Its network for the angle has 14 units.
- flatten
- dense: 16
- sigmoid
