#include "common/config/config.h"

#include <random>
#include <sstream>
#include <vector>

#include "absl/strings/str_cat.h"
#include "common/config/emit.h"
#include "common/config/nearest.h"
#include "google/protobuf/util/message_differencer.h"
#include "tests/config/fixture.h"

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
      {"format_version: 3\nnew_key: 1", "reads only 1 to 2"},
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

TEST_F(ConfigTest, ReadsListsAndSwitches) {
  const v1::RunConfig config = Load("env: {resize: [84, 64], without_keys: [mission, 0]}");
  EXPECT_THAT(config.env().resize(), testing::ElementsAre(84, 64));
  EXPECT_THAT(config.env().without_keys(), testing::ElementsAre("mission", "0"));
  EXPECT_THAT(Load("env.without_keys: [a]", {"env.without_keys=B/c"}).env().without_keys(),
              testing::ElementsAre("B/c"));
  EXPECT_THAT(Refusal("env.resize: [84, 0]"), HasSubstr("env.resize must be at least 1"));
  EXPECT_THAT(Invalidity({"env.resize=84"}), HasSubstr("a height and a width"));
  for (const std::string word : {"on", "True", "yes"}) {
    EXPECT_EQ(Load("agents.self_play: " + word).agents().self_play(), v1::SELF_PLAY_ON);
  }
  EXPECT_EQ(Load(ToYaml(Load("agents.self_play: false"))).agents().self_play(), v1::SELF_PLAY_OFF);
  EXPECT_THAT(Refusal("model.core: off"), HasSubstr("one of lstm, gru, none, not 'off'"));
}

TEST_F(ConfigTest, EncodersKeepTheirObservationKeys) {
  const std::string yaml = R"(model:
  encoders:
    CNN: {kind: cnn, route: around}
    Cam/Left-Eye: mlp
    RNN.width: 8
    a.b: {kind: embedding}
    gone: cnn)";
  const v1::RunConfig config = Load(yaml, {"Model.Encoders.RNN=lookback", "model.encoders.CNN.Channels=first",
                                           "model.encoders.a.b.width=3", "model.encoders.gone=null"});
  const auto& encoders = config.model().encoders();
  ASSERT_EQ(encoders.size(), 4);
  EXPECT_EQ(encoders.at("CNN").kind(), v1::ENCODER_KIND_CNN);
  EXPECT_EQ(encoders.at("CNN").route(), v1::ROUTE_AROUND);
  EXPECT_EQ(encoders.at("CNN").channels(), v1::CHANNELS_FIRST);
  EXPECT_EQ(encoders.at("Cam/Left-Eye").kind(), v1::ENCODER_KIND_MLP);
  EXPECT_EQ(encoders.at("RNN").kind(), v1::ENCODER_KIND_LOOKBACK);
  EXPECT_EQ(encoders.at("RNN").width(), 8);
  EXPECT_EQ(encoders.at("a.b").width(), 3);
  EXPECT_TRUE(MessageDifferencer::Equivalent(Load(ToYaml(config)).model().encoders().at("a.b"), encoders.at("a.b")));
  EXPECT_EQ(Load(yaml, {"model.encoders={x: cnn}"}).model().encoders().size(), 1);
  EXPECT_THAT(CheckResumable(config, Load(ToYaml(config), {"model.encoders.RNN.width=9"})).message(),
              HasSubstr("model.encoders from"));

  EXPECT_THAT(
      Refusal("model.encoders:\n  X:\n    rout: around"),
      HasSubstr("run.yaml:3: unknown key 'model.encoders.X.rout'; the nearest valid key is 'model.encoders.X.route'"));
  EXPECT_THAT(Refusal("", {"model.encoders.X=conv"}), HasSubstr("model.encoders.X.kind must be one of auto, mlp, cnn"));
  EXPECT_THAT(Refusal("model.encoders.X: cnn\nmodel.encoders.X.kind: mlp"), HasSubstr("run.yaml:2: duplicate key"));
  EXPECT_THAT(Refusal("model.encoders: cnn"), HasSubstr("must be a mapping from observation keys"));
  EXPECT_THAT(Invalidity({"model.encoders.X={kind: mlp, channels: last}"}), HasSubstr("applies only to a cnn"));
  EXPECT_THAT(Invalidity({"model.encoders.X={kind: lookback, cell: none}"}), HasSubstr("must be lstm or gru"));
  EXPECT_THAT(Invalidity({"model.encoders.X.cell=gru"}), HasSubstr("applies only to a lookback"));
}

TEST_F(ConfigTest, ChecksSchedulesLossesAndAgents) {
  const std::pair<std::vector<std::string>, std::string> cases[] = {
      {{"actor.epsilon_end=0.123"}, "actor.epsilon_end applies only with actor.epsilon_schedule=linear"},
      {{"actor={epsilon_schedule: linear, epsilon: 0.123}"}, "actor.epsilon applies only"},
      {{"actor={epsilon_schedule: constant, epsilon_exponent: 1.23}"}, "actor.epsilon_exponent applies only"},
      {{"actor={epsilon_schedule: exponential, epsilon_end: 0}"}, "above 0"},
      {{"learner.huber_delta=1.23"}, "applies only with learner.loss=huber"},
      {{"agents={past_share: 0.7, random_share: 0.4}"}, "must be at most 1"},
      {{"agents.weights.Red=[a]"}, "agents.weights.Red must be text, not [a]"},
      {{"agents.policies={a: 3}"}, "agents.policies.a must be text"},
      {{"env.name=plugin:a.so", "env.wrappers=a:B"}, "env.wrappers applies only"}};
  for (const auto& [overrides, message] : cases) EXPECT_THAT(Invalidity(overrides), HasSubstr(message));
  EXPECT_EQ(Invalidity({"actor={epsilon_schedule: linear, epsilon_end: 0}", "learner={loss: huber, huber_delta: 2}",
                        "agents={past_share: 0.9, random_share: 0.1, policies: {a: random}}"}),
            "");
}

TEST_F(ConfigTest, AFileOfFormatOneKeepsItsEncodersAndValues) {
  const std::string file = REPRISE_SOURCE_DIR "/tests/end_to_end/stored_runs/format-1/config.yaml";
  const v1::RunConfig stored = LoadConfig({}, file, {}).value();
  EXPECT_EQ(ValidateConfig(stored), absl::OkStatus());
  EXPECT_EQ(stored.model().auto_encoders(), v1::AUTO_ENCODERS_PIXELS);
  std::istringstream lines(Contents(file).substr(Contents(file).find('\n')));
  for (std::string line; std::getline(lines, line);) EXPECT_THAT(ToYaml(stored), HasSubstr(line + "\n"));
  EXPECT_EQ(CheckResumable(stored, Load(ToYaml(stored))), absl::OkStatus());
  EXPECT_THAT(CheckResumable(stored, Load("{env.name: memory_chain, model.width: 4}")).message(),
              testing::EndsWith("set model.auto_encoders=pixels and agents.id_input=false"));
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

TEST_F(ConfigTest, YamlReadsBackEqual) {
  Load(ToYaml({}));
  EXPECT_TRUE(origins_.contains("stop.updates"));
  std::mt19937 random(1);
  for (int i = 0; i < 300; ++i) {
    v1::RunConfig config;
    config.set_seed(INT64_MAX - i);
    config.mutable_env()->set_name(RandomText(random));
    config.mutable_learner()->set_discount(std::uniform_real_distribution<double>()(random));
    (*config.mutable_env()->mutable_args())[RandomText(random)] = RandomValue(random, 3);
    *config.mutable_env()->add_wrappers() = RandomValue(random, 2);
    (*config.mutable_model()->mutable_encoders())[RandomText(random)].set_width(i);
    config.mutable_env()->add_without_keys(RandomText(random));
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
