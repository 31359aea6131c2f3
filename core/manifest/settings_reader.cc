#include "core/manifest/settings_reader.h"

#include <map>
#include <unordered_map>

#include "absl/strings/str_join.h"
#include "core/base/digest.h"

namespace lockstep {

using Kind = YamlNode::Kind;

SettingsReader::SettingsReader(const YamlFile& file, const AttachmentReader& read_attachment,
                               v1::Layer& layer, Blobs& blobs, Diagnostics& diagnostics)
    : file_(file),
      read_attachment_(read_attachment),
      layer_(layer),
      blobs_(blobs),
      diagnostics_(diagnostics) {}

void SettingsReader::ReadField(const Field& field, const YamlNode::Entry& entry) {
  path_.push_back(field.name());
  const bool is_section = field.is_map() || RulesOf(field).group();
  if (is_section && entry.value->kind == Kind::kNull) {
    // An empty section manages nothing.
  } else if (field.is_map()) {
    ReadMap(field, entry);
  } else if (field.is_repeated()) {
    ReadList(field, entry);
  } else {
    ReadValue(field, entry);
  }
  path_.pop_back();
}

void SettingsReader::ReadMap(const Field& field, const YamlNode::Entry& entry) {
  if (ReadUnmanaged(entry, false)) return;
  if (entry.value->kind != Kind::kMap) {
    return Error(*entry.value, Quote(field.name()),
                 " takes a map; write \"NAME: VALUE\" for each, ", "with no dash before it");
  }
  std::unordered_map<std::string, const YamlNode*> seen;
  for (const YamlNode::Entry& item : entry.value->entries) {
    const absl::StatusOr<std::string> key = CanonicalKey(field, item.key->text);
    if (!key.ok()) {
      Error(*item.key, key.status().message());
    } else if (const auto [first, fresh] = seen.emplace(*key, item.key); !fresh) {
      Error(*item.key, "repeated key: ", Quote(item.key->text), " means the same as ",
            Quote(first->second->text), " on line ", first->second->line, "; keep one of them");
    } else {
      path_.emplace_back(Trim(item.key->text));
      ReadValue(field, item);
      path_.pop_back();
    }
  }
}

void SettingsReader::ReadList(const Field& field, const YamlNode::Entry& entry) {
  if (ReadUnmanaged(entry, false)) return;
  v1::Setting& setting = Add(v1::Setting::KIND_LIST, *entry.key);
  const YamlNode& list = *entry.value;
  for (const YamlNode* item : list.kind == Kind::kList ? list.items : std::vector{&list}) {
    if (item->kind != Kind::kScalar) {
      return Error(*item, Quote(field.name()), " takes a list of values, such as [a, b]");
    }
    // People paste a command line whole.
    const bool is_line = MergesByName(field) && !Trim(item->text).empty();
    for (const string_view text :
         is_line ? Words(item->text) : std::vector<string_view>{item->text}) {
      absl::StatusOr<std::string> value = CanonicalValue(field, text);
      if (!value.ok()) return Error(*item, value.status().message());
      setting.add_values(*std::move(value));
    }
  }
}

void SettingsReader::ReadValue(const Field& field, const YamlNode::Entry& entry) {
  const Field& holder = ValueField(field);
  const bool is_free_text =
      holder.cpp_type() == Field::CPPTYPE_STRING && RulesOf(field).format() == v1::FORMAT_TEXT;
  if (ReadUnmanaged(entry, is_free_text)) return;
  if (entry.value->kind == Kind::kNull) {
    return Error(*entry.key, Quote(entry.key->text), " has no value; give it one, or write ",
                 is_free_text ? "\"\" for empty text" : "\"unmanaged\" to drop an inherited one");
  }
  if (holder.message_type() == nullptr) return ReadScalar(field, entry);

  const int first = layer_.settings_size();
  if (entry.value->kind == Kind::kMap) {
    ReadMessage(*holder.message_type(), entry);
  } else {
    ReadShortForm(*holder.message_type(), entry);
  }
  Reconcile(*holder.message_type(), first);
  if (layer_.settings_size() == first && !RulesOf(field).group()) {
    Add(v1::Setting::KIND_ENTRY, *entry.key);
  }
}

void SettingsReader::ReadMessage(const MessageType& type, const YamlNode::Entry& entry) {
  std::map<const void*, string_view> alternatives;
  for (const YamlNode::Entry& item : entry.value->entries) {
    const std::string& key = item.key->text;
    const Field* field = type.FindFieldByName(key);
    if (field == nullptr) {
      const std::string suggestion = Suggestion(key, KeysOf(type));
      Error(*item.key, "unknown key ", Quote(key), suggestion,
            suggestion.empty() ? "; the keys here are " + absl::StrJoin(KeysOf(type), ", ") : "");
    } else if (const void* oneof = field->real_containing_oneof();
               oneof != nullptr && !alternatives.emplace(oneof, key).second) {
      Error(*item.key, Quote(key), " and ", Quote(alternatives[oneof]),
            " exclude each other; keep one of them");
    } else {
      ReadField(*field, item);
    }
  }
}

void SettingsReader::ReadShortForm(const MessageType& type, const YamlNode::Entry& entry) {
  std::vector<std::string> refusals;
  for (int i = 0; i < type.field_count() && entry.value->kind == Kind::kScalar; ++i) {
    const Field& field = *type.field(i);
    if (!RulesOf(field).short_form()) continue;
    const absl::Status taken = CanonicalValue(field, entry.value->text).status();
    if (taken.ok()) return ReadField(field, entry);
    refusals.emplace_back(taken.message());
  }
  if (!refusals.empty()) return Error(*entry.value, absl::StrJoin(refusals, ", and "));
  Error(*entry.value, Quote(entry.key->text), " takes ",
        entry.value->kind == Kind::kList ? "no list, but one value or " : "",
        "a map with the keys ", absl::StrJoin(KeysOf(type), ", "));
}

void SettingsReader::ReadScalar(const Field& field, const YamlNode::Entry& entry) {
  if (entry.value->kind != Kind::kScalar) {
    return Error(*entry.value, Quote(entry.key->text), " takes one value; put text that starts ",
                 "with a bracket or a brace in quotes");
  }
  absl::StatusOr<std::string> value = CanonicalValue(field, entry.value->text);
  if (!value.ok()) return Error(*entry.value, value.status().message());
  v1::Setting& setting = Add(v1::Setting::KIND_SCALAR, *entry.key);
  setting.add_values(*std::move(value));
  setting.set_names_secret(RulesOf(field).format() == v1::FORMAT_SECRET);
  if (RulesOf(field).format() != v1::FORMAT_ATTACHMENT) return;
  absl::StatusOr<std::string> data = read_attachment_(setting.values(0));
  if (!data.ok()) return Error(*entry.value, data.status().message());
  MoveToBlob(*std::move(data), setting);
}

bool SettingsReader::ReadUnmanaged(const YamlNode::Entry& entry, bool is_free_text) {
  const YamlNode& value = *entry.value;
  if (!absl::EqualsIgnoreCase(value.text, "unmanaged") || (is_free_text && !value.plain)) {
    return false;
  }
  Add(v1::Setting::KIND_UNMANAGED, *entry.key);
  return true;
}

void SettingsReader::Reconcile(const MessageType& type, int first) {
  std::map<string_view, v1::Setting*> given;
  for (int i = first; i < layer_.settings_size(); ++i) {
    v1::Setting& setting = *layer_.mutable_settings(i);
    if (setting.kind() == v1::Setting::KIND_SCALAR &&
        static_cast<size_t>(setting.path_size()) == path_.size() + 1) {
      given[*setting.path().rbegin()] = &setting;
    }
  }
  const bool sensitive = given.contains("sensitive") && given["sensitive"]->values(0) == "on";
  const v1::Setting* state = given.contains("state") ? given["state"] : nullptr;
  for (const auto& [name, setting] : given) {
    const v1::FieldRules& rules = RulesOf(*type.FindFieldByName(std::string(name)));
    if (sensitive && rules.concealable()) {
      // Kept out of the layer itself, which history holds for good.
      setting->set_sensitive(true);
      if (setting->blob().empty())
        MoveToBlob(std::exchange(*setting->mutable_values(0), ""), *setting);
    }
    if (rules.implies().empty()) continue;
    const YamlNode place{.line = setting->line(), .column = setting->column()};
    if (state == nullptr) {
      v1::Setting& implied = Add(v1::Setting::KIND_SCALAR, place);
      implied.add_path("state");
      implied.add_values(rules.implies());
    } else if (state->values(0) != rules.implies()) {
      Error(place, Quote(name), " contradicts \"state: ", state->values(0), "\"; keep one of them");
    }
  }
}

void SettingsReader::MoveToBlob(std::string data, v1::Setting& setting) {
  setting.set_blob(Sha256(data));
  blobs_.emplace(setting.blob(), std::move(data));
}

v1::Setting& SettingsReader::Add(v1::Setting::Kind kind, const YamlNode& key) {
  v1::Setting& setting = *layer_.add_settings();
  setting.mutable_path()->Add(path_.begin(), path_.end());
  setting.set_kind(kind);
  setting.set_line(key.line);
  setting.set_column(key.column);
  return setting;
}

}  // namespace lockstep
