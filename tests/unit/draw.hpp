// Seeded random input for property tests.
#pragma once

#include <random>
#include <string>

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
