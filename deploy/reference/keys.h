#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <vector>

namespace lockstep {

// One key of a manifest, as the schema's fields, annotations and comments describe it.
struct Key {
  std::string name;
  std::string meaning;
  std::string takes;               // of each value, for people; empty if it has `keys`
  std::vector<std::string> words;  // if only some are allowed: these, and then `synonyms`
  std::vector<std::string> synonyms;
  std::string entries;  // if it is a map, what they are named by
  bool is_list = false;
  bool is_short_form = false;
  bool is_everywhere = false;  // so it is described only once
  std::vector<Key> keys;
};

// `commented` holds the schema with its comments, which the compiled one lacks.
std::vector<Key> KeysOfLayer(const google::protobuf::DescriptorPool& commented);
std::vector<Key> KeysOfFleet(const google::protobuf::DescriptorPool& commented);

std::string JsonSchema(const std::vector<Key>& layer, const std::vector<Key>& fleet);
std::string MarkdownReference(const std::vector<Key>& layer, const std::vector<Key>& fleet);
std::string ManReference(const std::vector<Key>& layer, const std::vector<Key>& fleet);

}  // namespace lockstep
