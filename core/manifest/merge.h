#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/manifest/diagnostics.h"
#include "core/manifest/load.h"
#include "proto/manifest.pb.h"

namespace lockstep {

// One value that won the merge.
struct MergedValue {
  std::string key;    // "files[/etc/motd].mode"
  std::string shown;  // for people: a sensitive value is "(sensitive)"
  Location where;
  std::string layer;
  int32_t priority = 0;
  bool sensitive = false;
  // Differs whenever the value does. Never show it: it could betray a sensitive one.
  std::string identity;
};

// What the merge knows of one result's setting, beyond its value.
struct Provenance {
  std::string id;  // as the manifest spells it, which is how results show it
  Location where;  // in the highest layer that sets part of it
  // Enforce only if every part of it comes from an enforcing layer, or `modes` says so.
  v1::Mode mode = v1::MODE_AUDIT;
  v1::Disruption disruption = v1::DISRUPTION_UNSPECIFIED;
  std::vector<std::string> needs;
  std::vector<MergedValue> values;

  // The value of one of its fields, or null.
  const MergedValue* Field(string_view name) const;
};

// What one node must be.
struct Desired {
  v1::Manifest manifest;
  std::map<std::string, Provenance, std::less<>> settings;  // by canonical result id
  std::vector<MergedValue> modes;
  std::vector<std::string> layers;  // names, highest priority first; none means unmanaged
};

// Finds mistakes in a merged manifest.
using Validator = std::function<void(const Desired&, Diagnostics&)>;

// Merges the layers that apply to a node; their order does not matter. Fails on a tie that
// disagrees, on a key that this release does not know, and on a missing attachment.
std::optional<Desired> Merge(std::vector<const v1::Layer*> layers, const Blobs& attachments,
                             Diagnostics& diagnostics);

// The names of the secrets that are left once these layers are merged.
std::set<std::string> SecretsNeeded(std::vector<const v1::Layer*> layers);

// "files[/etc/motd]".
std::string EntryId(string_view section, string_view key);

}  // namespace lockstep
