// Stands for a cuDSS of release 0.8.
// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int cudssGetProperty(int property, int* value) {
  *value = property == 1 ? 8 : 0;
  return 0;
}
