#include "core/manifest/merge_tree.h"

#include <algorithm>

#include "core/manifest/formats.h"

namespace lockstep {
namespace {

bool IsMap(const MergeTree::Node& node) {
  return node.field != nullptr && node.field->is_map() && !node.is_entry;
}

bool Agree(const v1::Setting& a, const v1::Setting& b) {
  if (!a.blob().empty() || !b.blob().empty()) return a.blob() == b.blob();
  return a.names_secret() == b.names_secret() && std::ranges::equal(a.values(), b.values());
}

// Whether a stored setting has the shape that the schema gives its place.
bool Fits(const v1::Setting& setting, const MergeTree::Node& node) {
  const bool is_list = node.field->is_repeated() && !node.field->is_map();
  switch (setting.kind()) {
    case v1::Setting::KIND_UNMANAGED:
      return true;
    case v1::Setting::KIND_ENTRY:
      return TypeOf(node) != nullptr;
    case v1::Setting::KIND_LIST:
      return is_list;
    case v1::Setting::KIND_SCALAR:
      return !is_list && !IsMap(node) && TypeOf(node) == nullptr && setting.values_size() == 1;
    default:
      return false;
  }
}

// The child that `name` stands for, or null if the schema has none.
MergeTree::Node* Descend(MergeTree::Node& parent, const std::string& name) {
  using Node = MergeTree::Node;
  if (IsMap(parent)) {
    const absl::StatusOr<std::string> key = CanonicalKey(*parent.field, name);
    if (!key.ok()) return nullptr;
    return &parent.children.try_emplace(*key, Node{.field = parent.field, .is_entry = true})
                .first->second;
  }
  const MessageType* type = TypeOf(parent);
  const Field* field = type == nullptr ? nullptr : type->FindFieldByName(name);
  if (field == nullptr) return nullptr;
  const auto* oneof = field->real_containing_oneof();
  return &parent.children.try_emplace(oneof == nullptr ? name : oneof->name(), Node{.field = field})
              .first->second;
}

std::string PathOf(const v1::Setting& setting) {
  std::string text;
  const MessageType* type = v1::Manifest::descriptor();
  for (int i = 0; i < setting.path_size(); ++i) {
    const Field* field = type == nullptr ? nullptr : type->FindFieldByName(setting.path(i));
    absl::StrAppend(&text, i == 0 ? "" : ".", setting.path(i));
    type = field == nullptr ? nullptr : ValueField(*field).message_type();
    if (field != nullptr && field->is_map() && ++i < setting.path_size()) {
      absl::StrAppend(&text, "[", setting.path(i), "]");
    }
  }
  return text;
}

}  // namespace

const MessageType* TypeOf(const MergeTree::Node& node) {
  if (node.field == nullptr) return v1::Manifest::descriptor();
  return IsMap(node) ? nullptr : ValueField(*node.field).message_type();
}

void MergeTree::Add(const v1::Layer& layer) {
  for (const v1::Setting& setting : layer.settings()) Add(layer, setting);
}

MergeTree::Node* MergeTree::Reach(const v1::Setting& setting) {
  if (const v1::Setting* last = std::exchange(reached_, &setting)) {
    const auto shared = std::ranges::mismatch(setting.path(), last->path()).in1;
    trail_.resize(std::min<size_t>(trail_.size(), shared - setting.path().begin()));
  }
  for (auto depth = static_cast<int>(trail_.size()); depth < setting.path_size(); ++depth) {
    Node* child = Descend(trail_.empty() ? root_ : *trail_.back(), setting.path(depth));
    if (child == nullptr) return nullptr;
    trail_.push_back(child);
  }
  return trail_.empty() ? nullptr : trail_.back();
}

void MergeTree::Add(const v1::Layer& layer, const v1::Setting& setting) {
  const bool drops = setting.kind() == v1::Setting::KIND_UNMANAGED;
  Node* node = Reach(setting);
  if (node == nullptr || !Fits(setting, *node)) {
    return diagnostics_.Error(Where(layer, setting), "this release does not know ",
                              Quote(PathOf(setting)), "; upgrade Lockstep here");
  }

  for (const Node* above : trail_) {
    if (above->dropping == nullptr) continue;
    if (!drops && above->dropping_layer->priority() == layer.priority()) {
      ReportTie(layer, setting, *above->dropping_layer, *above->dropping);
    }
    return;
  }
  const bool ties = node->declared && node->layer->priority() == layer.priority();
  if (ties && (drops || (node->is_value && !MergesByName(*node->field) &&
                         !Agree(setting, *node->setting)))) {
    return ReportTie(layer, setting, *node->layer, *node->setting);
  }
  if (drops) {
    node->dropping = &setting;
    node->dropping_layer = &layer;
    return;
  }
  if (MergesByName(*node->field)) AddShare(layer, setting, *node);
  if (ties || !node->declared) node->enforced |= layer.mode() == v1::MODE_ENFORCE;
  node->is_value = setting.kind() != v1::Setting::KIND_ENTRY;
  for (size_t depth = 0; depth < trail_.size(); ++depth) {
    if (std::exchange(trail_[depth]->declared, true)) continue;
    trail_[depth]->layer = &layer;
    trail_[depth]->setting = &setting;
    trail_[depth]->spelling = setting.path(static_cast<int>(depth));
  }
}

void MergeTree::AddShare(const v1::Layer& layer, const v1::Setting& setting, Node& node) {
  const auto named = [](const auto& items, const std::string& name) {
    std::vector<std::string> found;
    std::ranges::copy_if(items, std::back_inserter(found),
                         [&](const std::string& item) { return KernelArgumentName(item) == name; });
    return found;
  };
  Share share{&layer, &setting};
  for (const std::string& item : setting.values()) {
    const std::string name = KernelArgumentName(item);
    const auto owner = std::ranges::find_if(
        node.shares, [&](const Share& other) { return !named(other.items, name).empty(); });
    if (owner == node.shares.end()) {
      share.items.push_back(item);
    } else if (owner->layer->priority() == layer.priority() &&
               named(owner->items, name) != named(setting.values(), name)) {
      ReportTie(layer, setting, *owner->layer, *owner->setting);
    }
  }
  if (!share.items.empty()) node.shares.push_back(std::move(share));
}

void MergeTree::ReportTie(const v1::Layer& layer, const v1::Setting& setting,
                          const v1::Layer& other_layer, const v1::Setting& other) {
  diagnostics_.Error(Where(layer, setting), "conflict: layers ", Quote(layer.name()), " and ",
                     Quote(other_layer.name()), " (", Where(other_layer, other).FileAndLine(),
                     ") disagree on ", PathOf(setting), ", and both have priority ",
                     layer.priority(), "; give one of them a higher priority");
}

}  // namespace lockstep
