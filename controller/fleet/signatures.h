#pragma once

#include <string>

#include "controller/rollout/scene.h"
#include "proto/operator.pb.h"

// The controller keeps publishers' signatures and passes them on. Only agents say whose they trust.
namespace lockstep {

// Null if it has none.
const v1::Signature* SignatureOf(const v1::FleetRecord& fleet, const std::string& revision);
// The newest that vouches for all the order's tests, if it has any.
const v1::Signature* SignatureOfTests(const v1::FleetRecord& fleet, const v1::Order& order);

// Refuses a signature that agents would, as far as that shows here.
absl::Status CheckSignature(const rollout::Scene& scene, const v1::PublishRequest& request,
                            const std::string& revision);

// Whether the revision has none yet by that key.
bool IsNewSigner(const v1::FleetRecord& fleet, const v1::Signature& signature,
                 const std::string& revision);

// Adds what a publisher needs to know in order to sign.
void DescribeSigning(const rollout::Scene& scene, v1::Preview& preview);

// Sends it to the nodes that have the revision already, and drops those of forgotten revisions.
void KeepSignature(rollout::Scene& scene, const v1::Signature& signature,
                   const std::string& revision, string_view actor);

}  // namespace lockstep
