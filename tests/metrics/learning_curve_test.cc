#include "common/metrics/learning_curve.h"

#include <cmath>
#include <fstream>
#include <string>

#include "common/metrics/json_lines.h"
#include "tests/python_check.h"
#include "tests/scratch.h"

namespace reprise {
namespace {

// Reads the picture as a person would: `lines` has each line's points in the units of the ticks' labels.
constexpr char kReader[] = R"(
import sys, xml.etree.ElementTree as tree
svg = tree.parse(sys.argv[1]).getroot()
texts = svg.findall("{*}text")
def scale(labels, attribute, baseline):
    number = lambda text: float(text.replace("k", "e3").replace("M", "e6").replace("G", "e9"))
    ticks = [(float(label.get(attribute)) - baseline, number(label.text)) for label in labels]
    assert 4 <= len({value for _, value in ticks}) == len(ticks) <= 11, ticks
    (a, low), (b, high) = ticks[0], ticks[-1]
    def read(pixel):
        share = (float(pixel) - a) / (b - a)
        assert 0 <= share <= 1, pixel
        return low + share * (high - low)
    return read
x = scale([text for text in texts if text.get("y") == "420"], "x", 0)
y = scale([text for text in texts if text.get("text-anchor") == "end"], "y", 4)
lines = [[(x(point.split(",")[0]), y(point.split(",")[1])) for point in line.get("points").split()]
         for line in svg.findall("{*}polyline")]
rounded = [[(round(a), round(b)) for a, b in line] for line in lines]
)";

class LearningCurveTest : public ScratchTest {
 protected:
  void Log(int64_t steps, std::string_view name, double value) {
    ASSERT_EQ(writer_->Write({{"env_steps", steps}, {name, value}, {"eval/return_deviation", 1e6}}), absl::OkStatus());
  }

  absl::Status Check(const std::string& assertions, std::string_view title = "cartpole") {
    ABSL_RETURN_IF_ERROR(writer_->Flush());
    ABSL_RETURN_IF_ERROR(WriteLearningCurve(run_, title));
    return PythonCheck(kReader + assertions, run_.learning_curve());
  }

  const RunDirectory run_{Path("")};
  const std::unique_ptr<JsonLinesWriter> writer_ = JsonLinesWriter::Open(run_.metrics()).value();
};

TEST_F(LearningCurveTest, ShowsTheHistoryThatAResumeKept) {
  Log(10, "train/return", -5);
  Log(20, "train/return", 7);
  Log(15, "eval/return", 9);  // Late, as evaluations are.
  Log(40, "train/return", 90);
  Log(35, "eval/return", 91);
  Log(25, "actors/count", 1);  // Resumed.
  Log(50, "train/return", NAN);
  Log(60, "train/return", 12);
  ASSERT_EQ(writer_->Flush(), absl::OkStatus());
  std::ofstream(run_.metrics(), std::ios::app) << R"({"format_version":1,"env_steps":70,"train/return":1)";
  EXPECT_EQ(Check(R"(assert rounded == [[(10, -5), (20, 7), (60, 12)], [(15, 9)]], rounded
assert {"Training", "Evaluation", "cartpole"} <= {text.text for text in texts})"),
            absl::OkStatus());
}

TEST_F(LearningCurveTest, DrawsNoPointOnePointAndAFlatLine) {
  EXPECT_EQ(Check("assert lines == []"), absl::OkStatus());
  Log(0, "train/return", -200);
  EXPECT_EQ(Check(R"(assert rounded == [[(0, -200)]] and svg.find("{*}circle") is not None)"), absl::OkStatus());
  Log(7, "train/return", -200 + 1e-12);
  EXPECT_EQ(Check("assert rounded == [[(0, -200), (7, -200)]]"), absl::OkStatus());
}

TEST_F(LearningCurveTest, ALongRunStaysSmallAndKeepsItsShape) {
  for (int64_t i = 0; i < 100'000; ++i) Log(i * 30'000, "train/return", 1e-3 * static_cast<double>(i));
  EXPECT_EQ(Check("assert len(lines[0]) > 100 and all(abs(a / 3e7 - b) < 0.1 for a, b in lines[0])"), absl::OkStatus());
  EXPECT_LT(std::filesystem::file_size(run_.learning_curve()), 20'000);
}

TEST_F(LearningCurveTest, TheTitleStaysText) {
  EXPECT_EQ(Check(R"(assert texts[0].text == "</text><b a='&'>]]> \xe9\u2026", texts[0].text)",
                  "</text><b a='&'>]]>\x01é\uFFFF\xff"),
            absl::OkStatus());
}

TEST_F(LearningCurveTest, GoesWithTheOtherResults) {
  ASSERT_EQ(WriteLearningCurve(run_, ""), absl::OkStatus());
  run_.RemoveResults();
  EXPECT_EQ(run_.CheckUnused(), absl::OkStatus());
  EXPECT_EQ(WriteLearningCurve(run_, ""), absl::OkStatus());
  EXPECT_FALSE(WriteLearningCurve(RunDirectory(Path("gone")), "").ok());
}

}  // namespace
}  // namespace reprise
