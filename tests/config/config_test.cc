#include "common/config/config.h"

#include <random>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/config/emit.h"
#include "common/config/fields.h"
#include "common/config/nearest.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/scratch.h"

namespace reprise {
namespace {

using google::protobuf::util::MessageDifferencer;
using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

std::string Repeat(std::string_view text, int times) {
  std::string result;
  for (int i = 0; i < times; ++i) result += text;
  return result;
}

class ConfigTest : public ScratchTest {
 protected:
  absl::StatusOr<v1::RunConfig> TryLoad(std::string_view yaml, const std::vector<std::string>& overrides = {}) {
    return LoadConfig({}, Put("run.yaml", yaml), overrides, &origins_);
  }
  v1::RunConfig Load(std::string_view yaml, const std::vector<std::string>& overrides = {}) {
    return TryLoad(yaml, overrides).value();
  }
  std::string Refusal(std::string_view yaml, const std::vector<std::string>& overrides = {}) {
    return std::string(TryLoad(yaml, overrides).status().message());
  }
  std::string Invalidity(const std::vector<std::string>& overrides) {
    const v1::RunConfig config = Load(R"(env.name: cartpole
replay: {window_rows: 10, burn_in_rows: 2, period_rows: 7, min_items: 5, shards: 2, sampling: prioritized}
eval.enabled: true)",
                                      overrides);
    return std::string(ValidateConfig(config, origins_).message());
  }

  KeyOrigins origins_;
};

TEST_F(ConfigTest, OverridesGoOverTheFileWhichGoesOverTheBase) {
  v1::RunConfig base;
  base.set_seed(1);
  base.mutable_model()->set_width(7);
  base.mutable_actor()->set_count(3);
  base.mutable_stop()->set_seconds(5);
  const v1::RunConfig config =
      LoadConfig(base, Put("run.yaml", "seed: 2\nmodel:\n  width: 8\n  core: LsTm\nenv:\n  args: {a: 1}\neval:\n"),
                 {"seed=9", "seed=3", "env.name=gymnasium:CartPole-v1", "env.args.b.C=30", "env.wrappers=[a:B, c.d:E]",
                  "stop.seconds=null"})
          .value();
  EXPECT_EQ(config.seed(), 3);
  EXPECT_EQ(config.model().width(), 8);
  EXPECT_EQ(config.model().core(), v1::CORE_LSTM);
  EXPECT_EQ(config.actor().count(), 3);
  EXPECT_EQ(config.env().name(), "gymnasium:CartPole-v1");
  EXPECT_EQ(config.env().args().at("a").integer(), 1);
  EXPECT_EQ(config.env().args().at("b").map().entries().at("C").integer(), 30);
  ASSERT_EQ(config.env().wrappers_size(), 2);
  EXPECT_EQ(config.env().wrappers(0).text(), "a:B");
  EXPECT_FALSE(config.stop().has_seconds());
}

TEST_F(ConfigTest, ArgumentsKeepTheirTypes) {
  const std::pair<std::string, std::string> cases[] = {
      {"3", "3"},
      {"-1_000", "-1000"},
      {"0x10", "16"},
      {"3.0", "3.0"},
      {"1e-8", "1.0e-08"},
      {"-.inf", "-.inf"},
      {"True", "true"},
      {"no", "false"},
      {"'3'", R"("3")"},
      {R"("true")", R"("true")"},
      {"!!str 3", R"("3")"},
      {"4x4", R"("4x4")"},
      {"1.2.3", R"("1.2.3")"},
      {"nan", "nan"},
      {"~", "null"},
      {"'null'", R"("null")"},
      {"[1, [], {}]", "[1, [], {}]"},
      {"{b: &x {p: 1, q: 2}, a: {<<: *x, q: 3}}", "{a: {p: 1, q: 3}, b: {p: 1, q: 2}}"}};
  for (const auto& [typed, meant] : cases) {
    EXPECT_EQ(ToYamlLine(Load("", {"env.args.x=" + typed}).env().args().at("x")), meant) << typed;
  }
}

TEST_F(ConfigTest, ReadsFilesAsPeopleWriteThem) {
  const v1::RunConfig config = Load(
      "\xEF\xBB\xBF---\r\nSeed: '4'\r\nSTOP:\r\n  env-steps: 1e6  # Steps.\r\n  updates: 100_000\r\n"
      "eval.enabled: Off\r\nenv: {wrappers: a:B}\r\n---\r\n");
  EXPECT_EQ(config.seed(), 4);
  EXPECT_EQ(config.stop().env_steps(), 1000000);
  EXPECT_EQ(config.stop().updates(), 100000);
  EXPECT_FALSE(config.eval().enabled());
  EXPECT_EQ(config.env().wrappers(0).text(), "a:B");
}

TEST_F(ConfigTest, RefusesBadFilesByLine) {
  std::string bomb = "a0: &a0 [x, x, x, x]\n";
  for (int i = 1; i < 15; ++i) {
    absl::StrAppend(&bomb, "a", i, ": &a", i, " [", Repeat(absl::StrCat("*a", i - 1, ", "), 9), "x]\n");
  }
  const std::pair<std::string, std::string> cases[] = {
      {"seed: 1\nmodel:\n  widht: 3", "run.yaml:3: unknown key 'model.widht'; the nearest valid key is 'model.width'"},
      {"learning_rate: 1", "the nearest valid key is 'learner.learning_rate'"},
      {"seed.x: 1", "unknown key 'seed.x'"},
      {"seed: 1\nseed: 2", "run.yaml:2: duplicate key 'seed'"},
      {"model.width: 1\nmodel:\n  Width: 2", "run.yaml:3: duplicate key 'model.width'"},
      {"env.args.a: 1\nenv.args: {b: 1}", "run.yaml:2: duplicate key 'env.args'"},
      {"seed: 1.5", "run.yaml:1: seed must be a whole number, not '1.5'"},
      {"seed: 1,000", "seed must be a whole number"},
      {"seed:", "seed must be a whole number, not empty"},
      {"seed: -1", "seed must be at least 0"},
      {"seed: 1e300", "seed must be at most"},
      {"seed: 99999999999999999999", "seed does not fit"},
      {"replay.burn_in_rows: 3000000000", "must be at most"},
      {"learner.discount: 1.01", "learner.discount must be at most 1"},
      {"stop.eval_return: .NaN", "must not be NaN"},
      {"stop.eval_return: nan", "must be a number"},
      {"stop.eval_return: .inf", "must be finite"},
      {"env.args: {a: [.nan]}", "must not be NaN"},
      {"env.args: [1]", "must be a mapping, not a list"},
      {"env.args: {length:30}", "with a space"},
      {"env.args: {a: !!python/tuple [1]}", "is not supported"},
      {"env.name: [a]", "must be text"},
      {"env.name: caf\xE9", "not UTF-8"},
      {"env: cartpole", "keys such as 'env.name'"},
      {"model.core: unspecified", "must be one of lstm, gru, none"},
      {"eval.enabled: 2", "must be true or false"},
      {"- seed", "lines such as 'key: value'"},
      {"env:\n\tname: a", "indent with spaces"},
      {"seed: 1\nenv: [", "run.yaml:"},
      {"seed: 1\n---\nseed: 2", "a second YAML document"},
      {",", "run.yaml:1"},
      {"format_version: 2\nnew_key: 1", "reads only 1"},
      {Repeat("# A comment.\n", 100000), "too large"},
      {"env.args.a: " + Repeat("[", 100000), "nested more than"},
      {"env.args" + Repeat(".a", 100) + ": 1", "nested more than"},
      {"a: &a [*a]", "the value that holds it"},
      {bomb, "aliases expand"}};
  for (const auto& [yaml, message] : cases) EXPECT_THAT(Refusal(yaml), HasSubstr(message)) << yaml.substr(0, 80);
}

TEST_F(ConfigTest, RefusesBadOverridesAndPathsByName) {
  EXPECT_THAT(Refusal("", {"seed"}), HasSubstr("argument 'seed': expected key=value"));
  EXPECT_THAT(Refusal("", {"actor.cuont=1"}), HasSubstr("nearest valid key is 'actor.count'"));
  EXPECT_THAT(Refusal("", {"env.wrappers=[a"}), HasSubstr("argument 'env.wrappers=[a': not valid YAML"));
  EXPECT_THAT(Refusal("", {"env.args.a=1", "env.args.a.b=1"}), HasSubstr("not a mapping"));
  EXPECT_THAT(LoadConfig({}, Path("gone.yaml"), {}).status().message(), HasSubstr("gone.yaml: No such file"));
  EXPECT_THAT(LoadConfig({}, Path("."), {}).status().message(), HasSubstr("Is a directory"));
}

TEST_F(ConfigTest, ChecksRulesAcrossKeys) {
  EXPECT_EQ(Invalidity({}), "");
  EXPECT_THAT(Invalidity({"env.name=null"}), HasSubstr("env.name is required"));
  EXPECT_THAT(Invalidity({"replay.period_rows=8"}),
              AllOf(HasSubstr("replay.period_rows (8) must be at most"), HasSubstr("run.yaml:2 sets replay.window")));
  EXPECT_THAT(Invalidity({"replay.burn_in_rows=9"}), HasSubstr("no row is left"));
  EXPECT_THAT(Invalidity({"replay.capacity_items=4"}), HasSubstr("replay.min_items (5)"));
  EXPECT_THAT(Invalidity({"actor={count: 1, env_copies: 1}"}), HasSubstr("replay.shards (2)"));
  EXPECT_THAT(Invalidity({"eval.enabled=false", "stop.eval_return=1"}), HasSubstr("stop.eval_return applies only"));
  EXPECT_THAT(Invalidity({"env.wrappers=a:B"}), HasSubstr("env.wrappers applies only"));
  EXPECT_EQ(Invalidity({"replay.sampling=uniform"}), "");
  EXPECT_THAT(Invalidity({"replay.sampling=uniform", "replay.priority_exponent=0.1234"}),
              HasSubstr("replay.priority_exponent applies only"));
}

TEST_F(ConfigTest, ResumeNamesEveryFixedKeyThatChanged) {
  const std::string stored = "{env.name: a, model: {core: gru, width: 3}, stop.updates: 1}";
  EXPECT_EQ(CheckResumable(Load(stored), Load(ToYaml(Load(stored)), {"stop.updates=2"})), absl::OkStatus());
  const absl::Status status =
      CheckResumable(Load(stored), Load(stored, {"model.core=lstm", "model.width=4", "stop.updates=2"}));
  EXPECT_THAT(status.message(), AllOf(HasSubstr("model.core from gru to lstm"), HasSubstr("model.width from 3 to 4"),
                                      Not(HasSubstr("stop"))));
}

std::string RandomText(std::mt19937& random) {
  constexpr std::string_view kPieces[] = {"a", "1",  ".",  "e", "no", "null", " ", "\n", "\r", "\t",     ":",
                                          "#", "\"", "\\", "'", "<<", "é",    "[", ",",  "~",  "\u0085", "\x01"};
  std::string text;
  for (int n = random() % 4; n > 0; --n) text += kPieces[random() % std::size(kPieces)];
  return text;
}

v1::Value RandomValue(std::mt19937& random, int depth) {
  v1::Value value;
  const int kind = random() % (depth > 0 ? 7 : 5);
  if (kind == 1) value.set_boolean(random() % 2 == 0);
  if (kind == 2) value.set_integer(std::uniform_int_distribution<int64_t>(INT64_MIN, INT64_MAX)(random));
  if (kind == 3) value.set_real(std::ldexp(static_cast<int32_t>(random()), static_cast<int>(random() % 200) - 100));
  if (kind == 4) value.set_text(RandomText(random));
  for (int i = 0; i < 3; ++i) {
    if (kind == 5) *value.mutable_list()->add_items() = RandomValue(random, depth - 1);
    if (kind == 6) (*value.mutable_map()->mutable_entries())[RandomText(random)] = RandomValue(random, depth - 1);
  }
  return value;
}

TEST_F(ConfigTest, YamlHoldsEveryKeyAndReadsBackEqual) {
  Load(ToYaml({}));
  for (const std::string& key : AllKeys(*v1::RunConfig::descriptor())) {
    const auto next = origins_.lower_bound(key);
    EXPECT_TRUE(next != origins_.end() && next->first.starts_with(key)) << key;
  }
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    v1::RunConfig config;
    config.set_seed(INT64_MAX - i);
    config.mutable_env()->set_name(RandomText(random));
    config.mutable_learner()->set_discount(std::uniform_real_distribution<double>()(random));
    (*config.mutable_env()->mutable_args())[RandomText(random)] = RandomValue(random, 3);
    *config.mutable_env()->add_wrappers() = RandomValue(random, 2);
    const std::string yaml = ToYaml(config);
    const v1::RunConfig read = Load(yaml);
    ASSERT_TRUE(MessageDifferencer::Equivalent(config, read)) << yaml;
    ASSERT_EQ(ToYaml(read), yaml);
    ASSERT_FALSE(read.stop().has_eval_return());
  }
}

TEST_F(ConfigTest, RandomTextIsReadOrRefusedByName) {
  constexpr std::string_view kPieces[] = {"env", "args", ".",  ": ", "\n", "  ", "- ", "[", "]",   "{", "}",
                                          ",",   "&a ",  "*a", "? ", "<<", "1",  "'",  "|", "---", "!", "%"};
  std::mt19937 random(2);
  for (int i = 0; i < 3000; ++i) {
    std::string yaml = i % 2 == 0 ? "env.args.a: " : "";
    for (int n = random() % 12; n > 0; --n) yaml += kPieces[random() % std::size(kPieces)];
    const absl::Status status = TryLoad(yaml).status();
    ASSERT_TRUE(status.ok() || status.message().starts_with(Path("run.yaml:").string())) << yaml << status;
  }
}

TEST(NearestTest, FindsWhatWasMeant) {
  const std::vector<std::string> names = {"cartpole", "stateless_cartpole", "memory_chain", "nim"};
  EXPECT_EQ(Nearest("CartPole-v1", names), "cartpole");
  EXPECT_EQ(Nearest("stateless", names), "stateless_cartpole");
  EXPECT_EQ(Nearest("memroy", names), "memory_chain");
  EXPECT_EQ(Nearest("a", {}), "");
}

}  // namespace
}  // namespace reprise
