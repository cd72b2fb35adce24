#include <algorithm>
#include <random>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "tests/envs/support.h"

namespace reprise {
namespace {

using ::testing::ElementsAre;
using ::testing::EndsWith;
using ::testing::HasSubstr;
using ::testing::Pair;

constexpr int kAddSlope = 0;
constexpr int kSubtractOffset = 4;
constexpr int kSubtractOne = 5;
constexpr int kDivideBySlope = 6;
constexpr int kRaiseToSlope = 9;

PoolOptions Equation(const std::string& text, const std::string& settings = "") {
  PoolOptions options = Options("equation", 1, settings);
  (*options.env.mutable_args())["equation"].set_text(text);
  options.render = true;
  return options;
}

struct Episode {
  std::string text;
  float total = 0;
  Timestep last;
};

Episode Play(const PoolOptions& options, const std::vector<int32_t>& moves) {
  const auto pool = Open(options);
  Episode episode = {.last = *Await(*pool).step};
  episode.text = episode.last.rendering.value().text();
  for (const int32_t move : moves) {
    if (move == kSubtractOne && episode.text.find(" = 0, residual") != std::string::npos) continue;
    if (episode.last.standing[0] != v1::STANDING_RUNNING) break;
    episode.last = Step(*pool, {move});
    episode.text += episode.last.rendering.value().text();
    episode.total += episode.last.reward[0];
  }
  return episode;
}

Episode Solve(const PoolOptions& options) { return Play(options, {kSubtractOne, kSubtractOffset, kDivideBySlope}); }

TEST(Equation, ShowsItsMovesAndTheSolution) {
  PoolOptions options = Options("equation");
  options.render = true;
  EXPECT_TRUE(ShowsItsWork(options.env));
  const Episode episode = Solve(options);
  EXPECT_EQ(episode.text,
            "Solve a0*x + a1 = 0\n"
            "Start: x = 1, residual a0 + a1\n"
            "Move 1, subtract 1: x = 0, residual a1\n"
            "Move 2, subtract a1: x = -a1, residual a1 - a1*a0\n"
            "Move 3, divide by a0: x = -a1/a0, residual 0\n"
            "Solution: x = -a1/a0 (checked by substitution)\n");
  EXPECT_FLOAT_EQ(episode.total, 3.5);
  EXPECT_THAT(Infos(episode.last), ElementsAre(Pair("dead_end", 0), Pair("solved", 1)));

  const Episode halfway = Play(options, {kSubtractOne, kSubtractOffset});
  EXPECT_LT(halfway.last.reward[0], 0) << "the middle move costs";
  // The product of -1 and a1.
  std::vector<uint8_t> adjacency(12 * 12);
  adjacency[1] = adjacency[2] = 1;
  EXPECT_EQ(Values<uint8_t>(halfway.last, 0), adjacency);
  EXPECT_THAT(Values<int32_t>(halfway.last, 1), ElementsAre(2, 6, testing::Ge(8), 0, 0, 0, 0, 0, 0, 0, 0, 0));
}

TEST(Equation, SolvesWhatUsersType) {
  const std::pair<std::string, std::string> cases[] = {
      {"3*x + 2 = 5*x - 4", "3"},
      {"3x + 2 == 5x - 4", "3"},
      {"a*x + b = c*x + d", "(-b + d)/(a - c)"},
      {"x/a - b = c", "a*(b + c)"},
      {"2(x + 1) = 0.1", "-19/20"},
      {"x = 1", "1"},
      {"a*x", "0"},
      {"1e3x = 2.5e-1", "1/4000"},
      {"(x + 1)^2 - x**2 = 7", "3"},
      {"-2^2 * x = 2^3^2", "-128"},
      {"x/a + x/b = 1", "(a^(-1) + b^(-1))^(-1)"},
      {"(1 + r)^(n + 1) * x = E", "E/((1 + r)^(1 + n))"},
      {"sqrt(2)*x = 2", "sqrt(2)"},
      {"(x - a)/(b + c) = d", "(b + c)*(d + a/(b + c))"},
  };
  for (const auto& [text, solution] : cases) {
    const Episode episode = Solve(Equation(text));
    EXPECT_THAT(episode.text, EndsWith("Solution: x = " + solution + " (checked by substitution)\n"));
    EXPECT_GT(episode.total, 3.49) << text;
  }
  EXPECT_THAT(Solve(Equation("v = u + x*t", Argument("unknown", "text: 'u'"))).text,
              HasSubstr("Solution: u = v - t*x ("));
}

TEST(Equation, AgreesWithArithmetic) {
  std::mt19937 random(1);
  const auto number = [&] { return static_cast<int>(random() % 19) - 9; };
  for (int trial = 0; trial < 200; ++trial) {
    const int a = number();
    const int b = number();
    const int c = number();
    const int x = number();
    const PoolOptions options = Equation(absl::StrFormat("%d*(x + %d) = %d*x + %d", a, b, c, a * (x + b) - c * x));
    if (a == c) {
      EXPECT_FALSE(CheckEnvConfig(options.env).ok());
    } else {
      EXPECT_THAT(Solve(options).text, HasSubstr(absl::StrCat("Solution: x = ", x, " (")));
    }
  }
}

std::string RandomExpression(int depth, std::mt19937& random) {
  constexpr const char* kLeaves[] = {"a", "b", "c", "0", "1", "2", "3", "0.5", "-1", "9", "60", "x"};
  constexpr const char* kOperators[] = {"+", "+", "-", "*", "/", "^"};
  if (depth == 0 || random() % 5 == 0) return kLeaves[random() % std::size(kLeaves)];
  const std::string left = RandomExpression(depth - 1, random);
  const std::string right = RandomExpression(depth - 1, random);
  return absl::StrCat("(", left, kOperators[random() % std::size(kOperators)], right, ")");
}

TEST(Equation, SolvesEveryOneThatItAccepts) {
  std::mt19937 random(1);
  int accepted = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    const std::string slope = RandomExpression(1 + trial % 4, random);
    const PoolOptions options = Equation(absl::StrCat(slope, "*x = ", RandomExpression(1 + trial % 5, random)));
    if (!CheckEnvConfig(options.env).ok()) continue;
    ++accepted;
    EXPECT_GT(Solve(options).total, 3.49) << options.env.args().at("equation").text();
    std::vector<int32_t> moves(10);
    std::ranges::generate(moves, [&] { return random() % 12; });
    const Episode wandering = Play(options, moves);
    EXPECT_EQ(wandering.total >= 1, wandering.text.find("Solution") != std::string::npos) << wandering.text;
  }
  EXPECT_GT(accepted, 300);
}

TEST(Equation, RefusesWhatItCannotSolve) {
  const std::pair<std::string, std::string> cases[] = {
      {"x^2 = 4", "not linear in x"},
      {"x*(x + a) = 0", "not linear in x"},
      {"x^2/x = 0", "x is in a divisor"},
      {"2^x = 8", "x is in an exponent"},
      {"x^-1 = 8", "x is in a power"},
      {"sqrt(x) = 8", "x is in a root"},
      {"sin(x) = 0", "functions other than sqrt are not supported"},
      {"a(x + 1) = 0", "for a product, write a*(...)"},
      {"ax + b = x", "Write a product as a*x"},
      {"xa0 + b = x", "Write a product as a0*x"},
      {R"(["x = 3"])", "YAML reads a list"},
      {"x + 1 = x", "it has no solution"},
      {"(sqrt(8) - 2*sqrt(2))*x = 1", "it has no solution"},
      {"(4^n - 2^(2n))*x = 1", "it has no solution"},
      {"x*a/(a + b) + x*b/(a + b) = x + 1", "it has no solution"},
      {"2*(x + 1) = 2*x + 2", "every x solves it"},
      {"ax + b = 0", "Write a product as a*x"},
      {"x/((a + 1)^2 - a^2 - 2a - 1) = 1", "division by zero"},
      {"x = 0^-1", "undefined or not real"},
      {"x = sqrt(-1)", "undefined or not real"},
      {"", "expected a number, a name or '(' at the end"},
      {"(x + 1 = 2", "expected ')' at character 8"},
      {"x = 1 = 2", "expected an operator at character 7"},
      {"x = 9^9^9", "an exponent has a number above 64"},
      {"x = 2^(a + 10^15) / 2^a", "an exponent has a number above 64"},
      {"x = (9^60)^60", "more than 60 digits"},
      {"x = 1e999999999", "an exponent has a number above 64"},
      {"x = (a + b + c + d + e)^60", "more than 2000 terms"},
      {"x = (a + b + c)^20", "more than 256 nodes"},
      {"x = (a + b)^12", "nodes, and the limit is 64"},
      {std::string(400, '(') + "x", "nested more than 16 deep"},
      {std::string(400, '-') + "x", "nested more than 16 deep"},
      {std::string(100'000, '('), "longer than 1000 characters"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(CheckEnvConfig(Equation(text).env).message(), HasSubstr(message)) << text.substr(0, 50);
  }
  EXPECT_THAT(FirstError(Equation("a*x = b", Argument("max_nodes", "integer: 3"))),
              HasSubstr("solution needs 5 nodes"));
  EXPECT_THAT(FirstError(Equation("x", Argument("max_moves", "integer: 2"))), HasSubstr("whole number from 3"));
  EXPECT_THAT(FirstError(Equation("x", Argument("equaton", "text: 'x'"))), HasSubstr("did you mean 'equation'?"));
}

TEST(Equation, SaysWhatItDoesNotReadAsAProduct) {
  EXPECT_THAT(Solve(Equation("tax + x0 = x")).text, HasSubstr("= x\ntax is taken as one constant\nStart"));
  EXPECT_THAT(CheckEnvConfig(Equation("sin(a)*x = 1").env).message(), EndsWith("sin(...) is one"));
}

TEST(Equation, EndsAnEpisodeAtAHugeCandidate) {
  const Episode episode = Play(Equation("999999999*x = 7"), {kAddSlope, kRaiseToSlope});
  EXPECT_THAT(episode.text, EndsWith("raise to 999999999: an exponent has a number above 64\nNot solved\n"));
  EXPECT_EQ(episode.last.reward[0], -1);
  EXPECT_EQ(episode.last.standing[0], v1::STANDING_TERMINATED);
  EXPECT_THAT(Infos(episode.last), ElementsAre(Pair("dead_end", 1), Pair("solved", 0)));
}

// Long enough to empty the cache.
TEST(Equation, PaysOneOrMoreOnlyForASolutionInRandomPlay) {
  std::mt19937 random(1);
  for (const auto& [text, steps] : {std::pair("a0*x + a1", 60'000),
                                    {"9x = 9^9", 3000},
                                    {"x/2 + 1/3", 3000},
                                    {"(a + b + c)*x = 40", 3000},
                                    {"x/a + x/b = sqrt(c)", 3000},
                                    {"-x/2", 3000}}) {
    PoolOptions options = Equation(text);
    options.render = false;
    const auto pool = Open(options);
    Await(*pool);
    float total = 0;
    for (int t = 0; t < steps; ++t) {
      const Timestep step = Step(*pool, {static_cast<int32_t>(random() % 12)});
      total += step.reward[0];
      if (step.standing[0] == v1::STANDING_RUNNING) continue;
      ASSERT_EQ(std::exchange(total, 0) >= 1, Infos(step).at("solved") == 1) << text;
    }
  }
}

}  // namespace
}  // namespace reprise
