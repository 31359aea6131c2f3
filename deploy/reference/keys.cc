#include "deploy/reference/keys.h"

#include "absl/strings/str_join.h"
#include "core/base/enum_names.h"
#include "core/manifest/schema.h"
#include "proto/fleet.pb.h"
#include "proto/manifest.pb.h"

namespace lockstep {
namespace {

using google::protobuf::DescriptorPool;

std::string CommentOf(const auto* item) {
  google::protobuf::SourceLocation place;
  if (item == nullptr || !item->GetSourceLocation(&place)) return "";
  return absl::StrJoin(Words(place.leading_comments + place.trailing_comments), " ");
}

std::string Describe(v1::Format format, const DescriptorPool& commented) {
  return CommentOf(commented.FindEnumValueByName("lockstep.v1." + v1::Format_Name(format)));
}

std::vector<Key> KeysOf(const MessageType& type, const DescriptorPool& commented);

void DescribeValue(const Field& field, const DescriptorPool& commented, Key& key) {
  const Field& holder = ValueField(field);
  if (holder.message_type() != nullptr) {
    key.keys = KeysOf(*holder.message_type(), commented);
  } else if (holder.cpp_type() == Field::CPPTYPE_BOOL) {
    key.words = {"on", "off"};
  } else if (const auto* type = holder.enum_type()) {
    for (int i = 1; i < type->value_count(); ++i) {
      key.words.push_back(Spelling(*type->value(i)));
      const auto& synonyms = type->value(i)->options().GetRepeatedExtension(v1::synonym);
      key.synonyms.insert(key.synonyms.end(), synonyms.begin(), synonyms.end());
    }
  } else {
    key.takes = Describe(RulesOf(field).format(), commented);
  }
  if (!key.words.empty()) key.takes = absl::StrJoin(key.words, ", ");
}

std::vector<Key> KeysOf(const MessageType& type, const DescriptorPool& commented) {
  std::vector<Key> keys;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    Key key{.name = field.name(),
            .meaning = CommentOf(commented.FindFieldByName(field.full_name())),
            .is_list = field.is_repeated() && !field.is_map(),
            .is_short_form = RulesOf(field).short_form(),
            .is_everywhere = field.name() == "needs" || field.name() == "disruption"};
    if (field.name() == "needs") key.meaning = "Results that must be in order before its repair.";
    if (field.name() == "disruption") key.meaning = "Replaces Lockstep's judgement of its changes.";
    if (RulesOf(field).only_audited()) key.meaning += " Audited only.";
    if (field.is_map()) key.entries = Describe(RulesOf(field).key_format(), commented);
    DescribeValue(field, commented, key);
    keys.push_back(std::move(key));
  }
  return keys;
}

}  // namespace

std::vector<Key> KeysOfLayer(const DescriptorPool& commented) {
  const std::string condition = "a value, a list of values, or {not: ...}";
  // The loader reads these itself, so they are no fields of Manifest.
  std::vector<Key> keys = {
      {"name", "Unique among the layers. It is the only key that is required.", "one line of text"},
      {"description", "For people.", "text"},
      {"schema", "Omitting it means 1 for ever.", "1"},
      {.name = "match",
       .meaning = "The labels that a node must have; `node` is its name. Default: every node.",
       .takes = condition,
       .entries = "a label"},
      {.name = "when",
       .meaning = "The facts that a node must have.",
       .takes = condition,
       .entries = "os, arch, kernel, driver or cuda"},
      {"priority", "The higher wins, key by key. Default: 0.", "a whole number"},
      {"mode",
       "Of this layer's own settings. Default: audit.",
       "audit, enforce",
       {"audit", "enforce"}}};
  std::ranges::move(KeysOf(*v1::Manifest::descriptor(), commented), std::back_inserter(keys));
  return keys;
}

std::vector<Key> KeysOfFleet(const DescriptorPool& commented) {
  std::vector<Key> keys = {{"kind", "Marks the fleet's document.", "fleet", {"fleet"}}};
  std::ranges::move(KeysOf(*v1::FleetPolicy::descriptor(), commented), std::back_inserter(keys));
  return keys;
}

}  // namespace lockstep
