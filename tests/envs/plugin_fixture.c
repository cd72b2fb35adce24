// Two unlike agents. The picker makes two choices, and ends at step 5. The driver sets two quantities, joins at step 1
// and ends at step 20. Each is paid the last word of its action. The argument `fault` names something to get wrong.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "reprise_plugin.h"

enum { kSteps, kCamera, kArm, kArea = 16 * 32 };

static char fault[64];
static int Has(const char* name) { return strcmp(fault, name) == 0; }

typedef struct {
  int steps;
  int index;
} Copy;

static const char* Open(const RepriseArguments* arguments, RepriseSpec* spec, void** shared) {
  static const RepriseArraySpec state = {"state", REPRISE_UINT8, 3, {16, 32, 3}};
  static const int32_t choices[] = {2, 3}, picker_sees[] = {kSteps, kArm}, driver_sees[] = {kCamera};
  static const float lows[] = {-1, 0}, highs[] = {1, INFINITY};
  static const RepriseAgentSpec agents[] = {{"picker", 2, picker_sees, {2, choices}},
                                            {"driver", 1, driver_sees, {2, NULL, lows, highs}}};
  static RepriseArraySpec keys[] = {
      {"steps", REPRISE_INT32}, {"camera", REPRISE_UINT8, 3, {3, 16, 32}}, {"arm/angle", REPRISE_FLOAT64, 1, {1}}};
  const char* echo = arguments->get(arguments->host, "echo");
  const char* given = arguments->get(arguments->host, "fault");
  strncpy(fault, given == NULL ? "" : given, sizeof fault - 1);
  keys[kArm].rank = Has("rank") ? 9 : 1;
  keys[kArm].name = Has("twice") ? "steps" : "arm/angle";
  *spec = (RepriseSpec){3, Has("null") ? NULL : keys, {0}, 2, Has("actions") ? NULL : agents, &state};
  return echo;
}

static const char* Create(void* shared, int32_t index, uint64_t seed, int32_t evaluation, void** copy) {
  if (Has("create") && index == 1) return "no licence left";
  *copy = calloc(1, sizeof(Copy));
  ((Copy*)*copy)->index = index;
  return NULL;
}

// The camera is red, and the state blue.
static void Observe(const Copy* copy, const RepriseStep* out) {
  *(int32_t*)out->observations[kSteps] = copy->steps;
  *(double*)out->observations[kArm] = Has("nan") && copy->steps == 2 ? NAN : 0.5;
  memset((uint8_t*)out->observations[kCamera] + 3 * kArea, 255, kArea);
  for (int i = 0; out->state != NULL && i < kArea; ++i) ((uint8_t*)out->state)[3 * i + 2] = 255;
  out->legal[3] = copy->steps != 3;
  out->present[1] = copy->steps > 0;
}

static const char* Reset(void* copy, const RepriseStep* out) {
  ((Copy*)copy)->steps = 0;
  Observe(copy, out);
  return NULL;
}

static const char* Step(void* opaque, const RepriseActionWord* actions, const RepriseStep* out) {
  Copy* copy = opaque;
  if (Has("step") && copy->steps == 2) return "the arm broke";
  if (out->present[0]) out->rewards[0] = actions[1].choice;
  if (out->present[1]) out->rewards[1] = actions[3].quantity;
  if (++copy->steps == 5) out->standings[0] = REPRISE_TERMINATED;
  if (copy->steps == 20) out->standings[1] = REPRISE_TERMINATED;
  Observe(copy, out);
  return NULL;
}

static const char* Report(void* copy, const RepriseInfos* infos) {
  infos->add(infos->host, "index", ((Copy*)copy)->index);
  infos->add(infos->host, "undefined", NAN);
  return NULL;
}

static const char* Render(void* copy, RepriseRendering* out) {
  *out = (RepriseRendering){NULL, (const uint8_t*)"abcdef", Has("picture") ? -1 : 1, 2};
  return NULL;
}

const ReprisePlugin* RepriseGetPlugin(void) {
  static const ReprisePlugin plugin = {REPRISE_PLUGIN_VERSION + NEWER, Open, Create, Reset, Step, Report, Render, free};
  return &plugin;
}
