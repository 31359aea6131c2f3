#include "core/manifest/merge.h"

#include <google/protobuf/reflection.h>

#include <algorithm>
#include <tuple>

#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "core/manifest/merge_tree.h"
#include "core/manifest/result_ids.h"
#include "core/manifest/secrets.h"

namespace lockstep {
namespace {

using google::protobuf::Message;
using Node = MergeTree::Node;

const Node* ValueOf(const Node& parent, string_view name) {
  const auto child = parent.children.find(name);
  return child != parent.children.end() && child->second.is_value ? &child->second : nullptr;
}

// Whether the winning `state` beside a value leaves it no meaning, as "absent" does to a content.
bool IsMoot(const Node& value, const Node* state) {
  if (state == nullptr || value.layer->priority() >= state->layer->priority()) return false;
  const std::string& implied = RulesOf(*value.field).implies();
  const std::string& actual = state->setting->values(0);
  if (actual == "absent") return value.field->name() != "sensitive";
  return !implied.empty() && implied != actual;
}

// Fills a Desired from the winning settings.
class Builder {
 public:
  Builder(const Blobs& attachments, Diagnostics& diagnostics)
      : attachments_(attachments), diagnostics_(diagnostics) {}

  Desired Build(const Node& root) && {
    for (const auto& [name, section] : root.children) {
      if (section.declared) BuildSection(name, section);
    }
    for (auto& [id, setting] : desired_.settings) ApplyModes(id, setting);
    WarnOfIdleModes();
    return std::move(desired_);
  }

 private:
  // What is gathered while one result's setting is built.
  struct Tally {
    Provenance provenance;
    const v1::Layer* enforcing = nullptr;
    const v1::Layer* auditing = nullptr;
  };

  void BuildSection(const std::string& name, const Node& section) {
    Message& manifest = desired_.manifest;
    if (name == "modes") {
      Tally tally;
      BuildNode(section, name, name, manifest, false, tally);
      desired_.modes = std::move(tally.provenance.values);
      return;
    }
    BuildSettings(section, name, manifest);
  }

  // `node`, whose id is `id`, is a group, a map or one setting.
  void BuildSettings(const Node& node, const std::string& id, Message& parent) {
    const bool is_group = RulesOf(*node.field).group();
    if (!is_group && !node.field->is_map())
      return BuildSetting(node, node.field->name(), id, id, parent);
    for (const auto& [key, child] : node.children) {
      if (!child.declared) continue;
      if (is_group) {
        BuildSettings(child, absl::StrCat(id, ".", key),
                      *parent.GetReflection()->MutableMessage(&parent, node.field));
      } else {
        BuildSetting(child, key, EntryId(id, key), EntryId(id, child.spelling), parent);
      }
    }
  }

  void BuildSetting(const Node& node, const std::string& key, std::string id,
                    const std::string& spelled_id, Message& parent) {
    Tally tally{.provenance = {.id = spelled_id, .where = Where(*node.layer, *node.setting)}};
    Provenance& provenance = tally.provenance;
    provenance.values.reserve(node.children.size());
    const Message* built = BuildNode(node, key, spelled_id, parent, false, tally);
    if (provenance.values.empty()) {
      Note(node, {.key = spelled_id, .shown = "{}"}, tally);
    }
    provenance.mode = tally.auditing == nullptr ? v1::MODE_ENFORCE : v1::MODE_AUDIT;
    if (tally.auditing != nullptr && tally.enforcing != nullptr) {
      mixed_.emplace(id, tally.auditing->name());
    }
    if (built != nullptr) ReadEngineKeys(*built, provenance);
    desired_.settings.emplace(std::move(id), std::move(provenance));
  }

  static void ReadEngineKeys(const Message& message, Provenance& provenance) {
    const google::protobuf::Reflection& reflection = *message.GetReflection();
    if (const Field* field = message.GetDescriptor()->FindFieldByName("disruption")) {
      provenance.disruption = static_cast<v1::Disruption>(reflection.GetEnumValue(message, field));
    }
    if (const Field* field = message.GetDescriptor()->FindFieldByName("needs")) {
      const auto needs = reflection.GetRepeatedFieldRef<std::string>(message, field);
      provenance.needs.assign(needs.begin(), needs.end());
    }
  }

  // Adds `node`, whose canonical key is `key`, to `parent`. Returns its message, if it is one.
  const Message* BuildNode(const Node& node, const std::string& key, const std::string& path,
                           Message& parent, bool sensitive, Tally& tally) {
    if (node.field->is_map() && !node.is_entry) {
      for (const auto& [name, entry] : node.children) {
        if (entry.declared) BuildNode(entry, name, EntryId(path, name), parent, sensitive, tally);
      }
      return nullptr;
    }
    Message* holder = &parent;
    if (node.is_entry) {
      holder = parent.GetReflection()->AddMessage(&parent, node.field);
      holder->GetReflection()->SetString(holder, holder->GetDescriptor()->map_key(), key);
    }
    if (!node.shares.empty()) {
      BuildShares(node, path, *holder, tally);
      return nullptr;
    }
    if (node.is_value) {
      BuildValue(node, path, *holder, sensitive, tally);
      return nullptr;
    }
    Message& message = *holder->GetReflection()->MutableMessage(holder, &ValueField(*node.field));
    BuildFields(node, path, message, tally);
    return &message;
  }

  void BuildFields(const Node& node, const std::string& path, Message& message, Tally& tally) {
    const Node* state = ValueOf(node, "state");
    const Node* mark = ValueOf(node, "sensitive");
    // Content that its own layer marked stays hidden, whatever a higher layer says.
    const bool sensitive = (mark != nullptr && mark->setting->values(0) == "on") ||
                           std::ranges::any_of(node.children, [](const auto& child) {
                             return child.second.is_value && child.second.setting->sensitive();
                           });
    for (const auto& [name, child] : node.children) {
      // Dropping a part changes what the rest means.
      if (!child.declared && child.dropping != nullptr &&
          child.dropping_layer->mode() != v1::MODE_ENFORCE)
        tally.auditing = child.dropping_layer;
      if (!child.declared || IsMoot(child, state)) continue;
      BuildNode(child, name, absl::StrCat(path, ".", child.field->name()), message, sensitive,
                tally);
    }
    if (const Field* field = message.GetDescriptor()->FindFieldByName("sensitive");
        sensitive && field != nullptr) {
      StoreValue(*field, "on", message);
    }
  }

  // The lowest layer's first, since the last of a kernel's arguments wins.
  void BuildShares(const Node& node, const std::string& path, Message& holder, Tally& tally) {
    for (size_t i = node.shares.size(); i > 0; --i) {
      const auto& [layer, setting, items] = node.shares[i - 1];
      v1::Setting left = *setting;
      left.mutable_values()->Assign(items.begin(), items.end());
      const Node part{.field = node.field,
                      .setting = &left,
                      .layer = layer,
                      .enforced = layer->mode() == v1::MODE_ENFORCE};
      BuildValue(part, node.shares.size() == 1 ? path : EntryId(path, layer->name()), holder, false,
                 tally);
    }
  }

  void BuildValue(const Node& node, const std::string& path, Message& holder, bool sensitive,
                  Tally& tally) {
    const v1::Setting& setting = *node.setting;
    const Location where = Where(*node.layer, setting);
    if (RulesOf(*node.field).format() == v1::FORMAT_SECRET) {
      const auto secret = attachments_.find(SecretKey(absl::StrJoin(setting.values(), "")));
      StoreValue(*node.field, secret != attachments_.end() ? secret->second : "", holder);
    } else if (setting.blob().empty()) {
      for (const std::string& text : setting.values()) {
        // Checked again, because a later release may have stored it.
        const absl::StatusOr<std::string> value = CanonicalValue(*node.field, text);
        if (!value.ok()) return diagnostics_.Error(where, value.status().message());
        StoreValue(*node.field, *value, holder);
      }
    } else if (const auto blob = attachments_.find(setting.blob());
               blob != attachments_.end() && node.field->type() == Field::TYPE_BYTES) {
      StoreValue(*node.field, blob->second, holder);
    } else {
      return diagnostics_.Error(where, "the content of ", path, " is missing; publish again");
    }
    MergedValue value{.key = path, .shown = absl::StrJoin(setting.values(), ", ")};
    if (setting.kind() == v1::Setting::KIND_LIST) value.shown = "[" + value.shown + "]";
    value.identity = setting.blob().empty() ? value.shown : setting.blob();
    value.sensitive = sensitive && RulesOf(*node.field).concealable();
    if (value.sensitive) value.shown = "(sensitive)";
    if (value.sensitive && !node.layer->when().empty()) {
      diagnostics_.Error(
          where, "another layer marks this content sensitive, and `when` cannot guard that; ",
          "select its nodes by `match`");
    } else if (value.sensitive && !setting.sensitive()) {
      diagnostics_.Warning(where, "another layer marks this content sensitive; mark it here too, ",
                           "or the controller will keep it with this layer");
    }
    Note(node, std::move(value), tally);
  }

  static void Note(const Node& node, MergedValue value, Tally& tally) {
    value.where = Where(*node.layer, *node.setting);
    value.layer = node.layer->name();
    value.priority = node.layer->priority();
    tally.provenance.values.push_back(std::move(value));
    (node.enforced ? tally.enforcing : tally.auditing) = node.layer;
  }

  void ApplyModes(const std::string& id, Provenance& setting) {
    std::optional<size_t> longest;
    for (const auto& [prefix, mode] : desired_.manifest.modes()) {
      const size_t length = prefix == "*" ? 0 : prefix.size();
      if (Covers(prefix, id) && longest <= length) {
        longest = length;
        setting.mode = mode;
      }
    }
    if (const auto mixed = mixed_.find(id); mixed != mixed_.end() && !longest) {
      diagnostics_.Warning(setting.where, setting.id, " is only audited, because part of it comes ",
                           "from the audit layer ", Quote(mixed->second),
                           "; name it under `modes` to enforce all of it");
    }
  }

  // A misspelt key would leave its setting enforced.
  void WarnOfIdleModes() {
    for (const MergedValue& mode : desired_.modes) {
      const string_view prefix = absl::StripSuffix(absl::StripPrefix(mode.key, "modes["), "]");
      const auto next = desired_.settings.lower_bound(prefix);
      if (absl::StrContains(prefix, '[') &&
          (next == desired_.settings.end() || !Covers(prefix, next->first))) {
        diagnostics_.Warning(mode.where, "no setting's id starts with ", Quote(prefix),
                             ", so this mode does nothing; check its spelling");
      }
    }
  }

  const Blobs& attachments_;
  Diagnostics& diagnostics_;
  Desired desired_;
  std::map<std::string, std::string> mixed_;  // an audit layer's name, by result id
};

MergeTree TreeOf(std::vector<const v1::Layer*>& layers, Diagnostics& diagnostics) {
  std::ranges::sort(layers, [](const v1::Layer* a, const v1::Layer* b) {
    return std::tuple(b->priority(), a->name()) < std::tuple(a->priority(), b->name());
  });
  MergeTree tree(diagnostics);
  for (const v1::Layer* layer : layers) tree.Add(*layer);
  return tree;
}

void GatherSecrets(const Node& node, std::set<std::string>& names) {
  if (node.is_value && node.setting->names_secret())
    names.insert(node.setting->values().begin(), node.setting->values().end());
  for (const auto& [key, child] : node.children) {
    if (child.declared && (child.is_entry || !IsMoot(child, ValueOf(node, "state"))))
      GatherSecrets(child, names);
  }
}

}  // namespace

const MergedValue* Provenance::Field(string_view name) const {
  const std::string key = absl::StrCat(id, ".", name);
  const auto found = std::ranges::find(values, key, &MergedValue::key);
  return found == values.end() ? nullptr : &*found;
}

std::optional<Desired> Merge(std::vector<const v1::Layer*> layers, const Blobs& attachments,
                             Diagnostics& diagnostics) {
  Diagnostics own;
  MergeTree tree = TreeOf(layers, own);
  Desired desired = Builder(attachments, own).Build(tree.root());
  for (const v1::Layer* layer : layers) desired.layers.push_back(layer->name());
  for (const Diagnostic& diagnostic : own.all()) diagnostics.Add(diagnostic);
  if (own.has_errors()) return std::nullopt;
  return desired;
}

std::set<std::string> SecretsNeeded(std::vector<const v1::Layer*> layers) {
  Diagnostics ignored;
  std::set<std::string> names;
  GatherSecrets(TreeOf(layers, ignored).root(), names);
  return names;
}

std::string EntryId(string_view section, string_view key) {
  return absl::StrCat(section, "[", key, "]");
}

}  // namespace lockstep
