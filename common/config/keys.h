// The configuration's keys as a flat table, with what their options in config.proto say.
#ifndef COMMON_CONFIG_KEYS_H_
#define COMMON_CONFIG_KEYS_H_

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "reprise/v1/config.pb.h"

namespace reprise {

// Every algorithm.
std::vector<v1::Algorithm> Algorithms();
// "ppo" for ALGORITHM_PPO.
std::string AlgorithmWord(v1::Algorithm algorithm);

// A field that holds a value, such as `model.width`, and not a section.
class Key {
 public:
  // In the order of config.proto.
  static const std::vector<Key>& All();
  // `name` must be a key's.
  static const Key& Named(std::string_view name);

  const std::string& name() const { return name_; }
  bool fixed() const { return fixed_; }
  // The algorithms that read it.
  const std::vector<v1::Algorithm>& readers() const { return readers_; }
  bool AppliesTo(v1::Algorithm algorithm) const;

  // Its value in `config` as one line of YAML.
  std::string Line(const v1::RunConfig& config) const;
  // Whether `config` holds what `algorithm` has by default.
  bool HoldsDefault(const v1::RunConfig& config, v1::Algorithm algorithm) const;
  // Gives it the default of `algorithm`, unless it is set.
  void Fill(v1::RunConfig& config, v1::Algorithm algorithm) const;
  void Clear(v1::RunConfig& config) const;

 private:
  // Adds the keys of `type`, which is the type of `section`.
  static void Collect(const google::protobuf::Descriptor& type, const Key& section, std::vector<Key>& keys);

  const google::protobuf::Message& Section(const v1::RunConfig& config) const;
  google::protobuf::Message& Section(v1::RunConfig& config) const;

  std::string name_;
  std::vector<const google::protobuf::FieldDescriptor*> sections_;
  const google::protobuf::FieldDescriptor* field_ = nullptr;
  bool fixed_ = false;
  std::vector<v1::Algorithm> readers_ = Algorithms();
  std::map<v1::Algorithm, std::string> defaults_;
};

}  // namespace reprise

#endif  // COMMON_CONFIG_KEYS_H_
