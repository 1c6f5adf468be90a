// Seeded random input for property tests.
#pragma once

#include <random>
#include <string>

class Draw {
 public:
  int number(int least, int most) { return std::uniform_int_distribution(least, most)(engine_); }

  std::string text(int longest, std::string_view letters) {
    std::string result(number(0, longest), ' ');
    for (char& letter : result) letter = letters[number(0, static_cast<int>(letters.size()) - 1)];
    return result;
  }

 private:
  std::mt19937 engine_{1};
};
