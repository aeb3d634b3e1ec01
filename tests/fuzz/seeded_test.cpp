// A short, repeatable form of ./dev fuzz.

#include <gtest/gtest.h>

#include <filesystem>
#include <fstream>
#include <iterator>
#include <random>

#include "tests/fuzz/target.hpp"

namespace warmsolve::io {
namespace {

constexpr int kMutantsPerSeed = 200;

void mutate(std::string& bytes, std::mt19937& random) {
  constexpr std::string_view kTelling("0129-+.,;e \t\r\n\"%#\0\x7f\x80\xff", 21);
  if (bytes.empty()) return;
  const std::size_t at = random() % bytes.size();
  const char telling = kTelling[random() % kTelling.size()];
  const auto kind = random() % 8;
  if (kind <= 2) bytes[at] = telling;
  if (kind == 3) bytes[at] = static_cast<char>(bytes[at] ^ 1 << random() % 8);
  if (kind == 4) bytes.insert(at, 1, telling);
  if (kind == 5) bytes.erase(at, 1 + random() % 8);
  if (kind == 6) bytes.insert(at, bytes.substr(random() % bytes.size(), 8));
  if (kind == 7) bytes.resize(at);
}

TEST(Fuzz, MutantsOfTheSeedsAreReadRightlyOrRefused) {
  int seeds = 0;
  for (const auto& entry : std::filesystem::directory_iterator(WARMSOLVE_SEEDS)) {
    std::ifstream file(entry.path(), std::ios::binary);
    const std::string seed(std::istreambuf_iterator<char>(file), {});
    EXPECT_TRUE(check_readers(seed)) << entry.path();
    std::mt19937 random(seed.size());
    int refused = 0;
    for (int mutant = 0; mutant < kMutantsPerSeed; ++mutant) {
      std::string bytes = seed;
      for (int change = 0; change <= mutant % 3; ++change) mutate(bytes, random);
      refused += check_readers(bytes) ? 0 : 1;
    }
    EXPECT_GT(refused, 0) << entry.path();
    ++seeds;
  }
  EXPECT_GT(seeds, 0);
}

}  // namespace
}  // namespace warmsolve::io
