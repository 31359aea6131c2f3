#include "core/manifest/schema.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/base/enum_names.h"
#include "core/base/status.h"
#include "core/manifest/formats.h"
#include "proto/manifest.pb.h"

namespace lockstep {
namespace {

using EnumValue = google::protobuf::EnumValueDescriptor;

absl::StatusOr<const EnumValue*> ParseEnum(const google::protobuf::EnumDescriptor& type,
                                           string_view text) {
  const std::string word = absl::AsciiStrToLower(Trim(text));
  const std::optional<bool> as_switch = ParseSwitch(word);
  const EnumValue* switched = nullptr;
  std::vector<std::string> names;
  for (int i = 1; i < type.value_count(); ++i) {
    const EnumValue* value = type.value(i);
    if (names.emplace_back(Spelling(*value)) == word) return value;
    for (const std::string& synonym : value->options().GetRepeatedExtension(v1::synonym)) {
      if (synonym == word) return value;
      if (as_switch && ParseSwitch(synonym) == as_switch) switched = value;
    }
  }
  if (switched != nullptr) return switched;
  return absl::InvalidArgumentError(absl::StrCat(
      Quote(text), " is not one of ", absl::StrJoin(names, ", "), Suggestion(word, names)));
}

// A result's id or a prefix of one. A misspelt one would silently match nothing.
absl::StatusOr<std::string> CanonicalResultId(string_view text) {
  if (text == "*") return std::string(text);
  const MessageType& manifest = *v1::Manifest::descriptor();
  std::string name(text.substr(0, text.find_first_of(".[")));
  string_view rest = text.substr(name.size());
  const Field* section = manifest.FindFieldByName(name);
  if (section == nullptr) {
    return absl::InvalidArgumentError(absl::StrCat("no result's id starts with ", Quote(name),
                                                   Suggestion(name, KeysOf(manifest))));
  }
  if (RulesOf(*section).group() && absl::ConsumePrefix(&rest, ".")) {
    const std::string member(rest.substr(0, rest.find('[')));
    section = section->message_type()->FindFieldByName(member);
    absl::StrAppend(&name, ".", member);
    rest.remove_prefix(member.size());
  }
  if (section != nullptr && rest.empty()) return name;
  if (section != nullptr && section->is_map() && absl::ConsumePrefix(&rest, "[")) {
    if (!absl::ConsumeSuffix(&rest, "]")) return std::string(text);
    ASSIGN_OR_RETURN(const std::string key, CanonicalKey(*section, rest));
    return absl::StrCat(name, "[", key, "]");
  }
  return absl::InvalidArgumentError(
      absl::StrCat(Quote(text), " is not a result's id, such as gpu.driver or files[/etc/motd]"));
}

absl::StatusOr<std::string> CanonicalText(v1::Format format, string_view text) {
  return format == v1::FORMAT_RESULT_ID ? CanonicalResultId(Trim(text)) : Canonical(format, text);
}

}  // namespace

const v1::FieldRules& RulesOf(const Field& field) {
  return field.options().GetExtension(v1::rules);
}

const Field& ValueField(const Field& field) {
  return *(field.is_map() ? field.message_type()->map_value() : &field);
}

std::vector<std::string> KeysOf(const MessageType& type) {
  std::vector<std::string> keys;
  keys.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) keys.push_back(type.field(i)->name());
  return keys;
}

absl::StatusOr<std::string> CanonicalValue(const Field& field, string_view text) {
  const Field& holder = ValueField(field);
  if (holder.cpp_type() == Field::CPPTYPE_BOOL) {
    if (const std::optional<bool> on = ParseSwitch(text)) return *on ? "on" : "off";
    return absl::InvalidArgumentError(absl::StrCat(Quote(text), " is not on or off"));
  }
  if (holder.cpp_type() == Field::CPPTYPE_ENUM) {
    ASSIGN_OR_RETURN(const EnumValue* value, ParseEnum(*holder.enum_type(), text));
    return Spelling(*value);
  }
  const v1::Format format = RulesOf(field).format();
  if (holder.cpp_type() == Field::CPPTYPE_UINT32 && format == v1::FORMAT_TEXT) {
    if (uint32_t number = 0; absl::SimpleAtoi(text, &number)) return absl::StrCat(number);
    return absl::InvalidArgumentError(
        absl::StrCat(Quote(text), " is not a whole number, such as 2"));
  }
  return CanonicalText(format, text);
}

absl::StatusOr<std::string> CanonicalKey(const Field& map, string_view key) {
  return CanonicalText(RulesOf(map).key_format(), key);
}

void StoreValue(const Field& field, const std::string& value, google::protobuf::Message& message) {
  const Field* holder = &ValueField(field);
  const google::protobuf::Reflection& reflection = *message.GetReflection();
  if (holder->is_repeated() && holder->cpp_type() == Field::CPPTYPE_ENUM) {
    reflection.AddEnum(&message, holder, ParseEnum(*holder->enum_type(), value).value());
  } else if (holder->is_repeated()) {
    reflection.AddString(&message, holder, value);
  } else if (holder->cpp_type() == Field::CPPTYPE_BOOL) {
    reflection.SetBool(&message, holder, value == "on");
  } else if (holder->cpp_type() == Field::CPPTYPE_ENUM) {
    reflection.SetEnum(&message, holder, ParseEnum(*holder->enum_type(), value).value());
  } else if (RulesOf(field).format() == v1::FORMAT_FILE_MODE) {
    reflection.SetUInt32(&message, holder, static_cast<uint32_t>(std::stoul(value, nullptr, 8)));
  } else if (RulesOf(field).format() == v1::FORMAT_LIMIT) {
    reflection.SetUInt64(&message, holder, ParseLimit(value).value());
  } else if (holder->cpp_type() == Field::CPPTYPE_UINT32) {
    reflection.SetUInt32(&message, holder, static_cast<uint32_t>(std::stoul(value)));
  } else {
    reflection.SetString(&message, holder, value);
  }
}

uint32_t HighestLevel(const MessageType& type) {
  uint32_t level = 1;
  for (int i = 0; i < type.field_count(); ++i) {
    const Field& field = *type.field(i);
    level = std::max(level, RulesOf(field).since());
    if (const MessageType* inner = field.message_type())
      level = std::max(level, HighestLevel(*inner));
  }
  return level;
}

}  // namespace lockstep
