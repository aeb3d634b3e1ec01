#pragma once
#include <cstdlib>
#include <map>
#include <string>
inline std::map<std::string, double, std::less<>>& knobs() {
  static std::map<std::string, double, std::less<>> m;
  return m;
}
inline double knob(const char* name, double fallback) {
  auto i = knobs().find(name);
  return i == knobs().end() ? fallback : i->second;
}
