// An environment as a shared library, for `env.name=plugin:PATH`. This header is all that one needs, in C99 or C++.
//
// The library defines RepriseGetPlugin. Each process that plays calls `open`, then `create` for each of its copies,
// then `reset` and `step` as often as it likes, and at last `destroy` and `close`. Calls never overlap.
//
// A function that returns a string returns NULL, or else a message that ends the run. Whatever the library points to,
// such as a message, a spec or a rendering, must stay valid until the library is next called.
//
// A is the number of agents. Arrays are row-major, with no padding.
#ifndef INCLUDE_REPRISE_PLUGIN_H_
#define INCLUDE_REPRISE_PLUGIN_H_

// NOLINTBEGIN(modernize-*, performance-enum-size): this is C.
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

// Rises whenever a library would have to be rebuilt.
#define REPRISE_PLUGIN_VERSION 1

enum {
  REPRISE_BOOL = 1,  // One byte, 0 or 1.
  REPRISE_UINT8 = 2,
  REPRISE_INT8 = 3,
  REPRISE_UINT16 = 4,
  REPRISE_INT16 = 5,
  REPRISE_UINT32 = 6,
  REPRISE_INT32 = 7,
  REPRISE_UINT64 = 8,
  REPRISE_INT64 = 9,
  REPRISE_FLOAT32 = 10,
  REPRISE_FLOAT64 = 11
};

// How an agent stands after a step. An episode is over when no agent that is present is running.
enum {
  REPRISE_RUNNING = 1,     // It acts at the next step.
  REPRISE_TERMINATED = 2,  // Its episode is over.
  REPRISE_TRUNCATED = 3,   // Its episode was cut off, so values bootstrap from this observation.
  REPRISE_WAITING = 4      // It is another's turn. Only in a turn-based game.
};

typedef struct {
  const char* name;  // Name a nested one by its path, such as "arm/joints".
  int32_t type;      // REPRISE_FLOAT32 or the like.
  int32_t rank;
  int64_t shape[8];
  // NULL for quantities. For categories, which are REPRISE_INT32: how many values each element takes, counted from 0.
  const int32_t* categories;
} RepriseArraySpec;

// An action is `count` choices or `count` quantities.
typedef struct {
  int32_t count;
  const int32_t* choices;  // How many values each choice has, or NULL for quantities.
  const float* lows;       // Each quantity's bounds, which may be infinite.
  const float* highs;
} RepriseActionSpec;

typedef struct {
  const char* name;             // Agents whose names differ only in a trailing number share their weights by default.
  int32_t observation_count;    // 0 if it sees all.
  const int32_t* observations;  // Indices into the spec's.
  RepriseActionSpec actions;    // With a count of 0, the spec's.
} RepriseAgentSpec;

// Starts as zeros, with one agent.
typedef struct {
  int32_t observation_count;
  const RepriseArraySpec* observations;  // As one agent sees them.
  RepriseActionSpec actions;
  int32_t agent_count;
  const RepriseAgentSpec* agents;  // [A], or NULL if all are alike.
  const RepriseArraySpec* state;   // What only a mixer or a central critic sees, or NULL.
  int32_t turn_based;              // Whether agents may wait.
  int32_t competitive;             // Whether they play against each other.
} RepriseSpec;

// `env.args`. An argument that `open` never asks for is refused as unknown.
typedef struct {
  void* host;
  // Text as it is, anything else as JSON, and NULL if it was not given. Valid until `open` returns.
  const char* (*get)(void* host, const char* name);
} RepriseArguments;

typedef union {
  int32_t choice;
  float quantity;
} RepriseActionWord;

// Where one copy writes the outcome of a reset or a step. What is not written keeps its value, unless said otherwise.
typedef struct {
  void* const* observations;  // For each of the spec's, [A, ...]. Zeros at first.
  void* state;                // NULL if the run has no use for it.
  // [A, W]: 1 if that value may be chosen, else 0. Ones at first. An agent's choices lie end to end, and W is the most
  // that any agent needs.
  uint8_t* legal;
  float* rewards;      // [A]. Zeros before each call.
  uint8_t* standings;  // [A]. REPRISE_RUNNING before each call.
  // [A]. Ones before a reset, and 0 after an agent's end. For one that joins late, write 0 at the reset and 1 later.
  uint8_t* present;
} RepriseStep;

// Takes numbers that describe an episode. They are logged and averaged.
typedef struct {
  void* host;
  void (*add)(void* host, const char* name, double value);
} RepriseInfos;

// Text, a picture, or both. Starts as zeros.
typedef struct {
  const char* text;
  const uint8_t* pixels;  // [height, width, 3]: red, green and blue.
  int32_t height;
  int32_t width;
  double frames_per_second;
} RepriseRendering;

typedef struct {
  int32_t version;  // REPRISE_PLUGIN_VERSION.

  // Fills in the spec. `*shared` may be set to anything that the copies share. Not followed by `close` if it fails.
  const char* (*open)(const RepriseArguments* arguments, RepriseSpec* spec, void** shared);
  // `index` counts copies over all actors. The evaluator numbers its own, for which `evaluation` is 1.
  const char* (*create)(void* shared, int32_t index, uint64_t seed, int32_t evaluation, void** copy);
  const char* (*reset)(void* copy, const RepriseStep* out);
  // `actions` is [A, the largest count of any agent]. Those of running agents are legal, and the rest mean nothing.
  const char* (*step)(void* copy, const RepriseActionWord* actions, const RepriseStep* out);

  // These may be NULL.
  const char* (*report)(void* copy, const RepriseInfos* infos);  // Once an episode is over, or cut at the step limit.
  const char* (*render)(void* copy, RepriseRendering* out);      // Shows the latest reset or step.
  void (*destroy)(void* copy);
  void (*close)(void* shared);
} ReprisePlugin;

__attribute__((visibility("default"))) const ReprisePlugin* RepriseGetPlugin(void);

#ifdef __cplusplus
}
#endif
// NOLINTEND(modernize-*, performance-enum-size)

#endif  // INCLUDE_REPRISE_PLUGIN_H_
