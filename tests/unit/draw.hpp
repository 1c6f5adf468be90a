// Seeded random input for property tests.
#pragma once

#include <cstdlib>
#include <random>
#include <string>

// How many of a test's trials to make. An emulator is too slow for them all.
inline int trials(int count) {
  return std::getenv("MPI_CHECK_FEW_TRIALS") != nullptr ? (count + 19) / 20 : count;
}

class Draw {
 public:
  explicit Draw(unsigned seed = 1) : engine_(seed) {}

  int number(int least, int most) { return std::uniform_int_distribution(least, most)(engine_); }
  bool chance(int percent) { return number(0, 99) < percent; }

  template <typename T>
  T one_of(std::initializer_list<T> choices) {
    return choices.begin()[number(0, static_cast<int>(choices.size()) - 1)];
  }

  std::string text(int longest, std::string_view letters) {
    std::string result(number(0, longest), ' ');
    for (char& letter : result) letter = letters[number(0, static_cast<int>(letters.size()) - 1)];
    return result;
  }

 private:
  std::mt19937 engine_;
};
