// Balance a pole on a cart (Barto, Sutton and Anderson, 1983), as Gymnasium's CartPole-v1 does. The stateless form
// hides both velocities. Best return: 500.
#include <cmath>
#include <numbers>

#include "actor/envs/builtin/list.h"

namespace reprise {
namespace {

constexpr double kGravity = 9.8;
constexpr double kPoleMass = 0.1;
constexpr double kTotalMass = 1.0 + kPoleMass;
constexpr double kHalfLength = 0.5;
constexpr double kForce = 10.0;
constexpr double kSecondsPerStep = 0.02;
constexpr double kMaxPosition = 2.4;
constexpr double kMaxAngle = 12 * std::numbers::pi / 180;
constexpr int kSteps = 500;

class CartPole final : public Environment {
 public:
  explicit CartPole(bool show_velocities) : show_velocities_(show_velocities) {}

  void Reset(Random& random, const CopyStep& out) override {
    // Drawn as floats, so that the first observation of the full form is the exact state.
    for (double* value : {&position_, &velocity_, &angle_, &spin_}) *value = (random.Uniform() - 0.5F) * 0.1F;
    steps_ = 0;
    Observe(out);
  }

  void Step(absl::Span<const int32_t> actions, Random& random, const CopyStep& out) override {
    const double sine = std::sin(angle_);
    const double cosine = std::cos(angle_);
    const double force = actions[0] == 1 ? kForce : -kForce;
    const double push = (force + kPoleMass * kHalfLength * spin_ * spin_ * sine) / kTotalMass;
    const double spin_rate =
        (kGravity * sine - cosine * push) / (kHalfLength * (4.0 / 3.0 - kPoleMass * cosine * cosine / kTotalMass));
    const double acceleration = push - kPoleMass * kHalfLength * spin_rate * cosine / kTotalMass;
    position_ += kSecondsPerStep * velocity_;
    velocity_ += kSecondsPerStep * acceleration;
    angle_ += kSecondsPerStep * spin_;
    spin_ += kSecondsPerStep * spin_rate;

    Observe(out);
    out.Pay(1);
    if (std::abs(position_) > kMaxPosition || std::abs(angle_) > kMaxAngle) {
      out.End(v1::STANDING_TERMINATED);
    } else if (++steps_ == kSteps) {
      out.End(v1::STANDING_TRUNCATED);
    }
  }

 private:
  void Observe(const CopyStep& out) const {
    auto* next = out.observation<float>();
    *next++ = static_cast<float>(position_);
    if (show_velocities_) *next++ = static_cast<float>(velocity_);
    *next++ = static_cast<float>(angle_);
    if (show_velocities_) *next = static_cast<float>(spin_);
  }

  const bool show_velocities_;
  double position_ = 0;
  double velocity_ = 0;
  double angle_ = 0;
  double spin_ = 0;
  int steps_ = 0;
};

}  // namespace

EnvironmentKind DescribeCartPole(Arguments& arguments) {
  return {SingleAgentSpec(2, v1::DATA_TYPE_FLOAT32, {4}), [] { return std::make_unique<CartPole>(true); }};
}

EnvironmentKind DescribeStatelessCartPole(Arguments& arguments) {
  return {SingleAgentSpec(2, v1::DATA_TYPE_FLOAT32, {2}), [] { return std::make_unique<CartPole>(false); }};
}

}  // namespace reprise
