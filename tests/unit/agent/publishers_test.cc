// What a node that pins publishers makes of a controller that says whatever it likes.

#include "agent/publishers.h"

#include <gmock/gmock.h>

#include "core/base/agent_state.h"
#include "core/base/digest.h"
#include "core/engine/local_controls.h"
#include "core/pki/authority.h"
#include "core/pki/publisher.h"
#include "tests/sim/machine.h"
#include "tests/support/recording_log.h"
#include "tests/support/virtual_time.h"

namespace lockstep::sim {
namespace {

using testing::HasSubstr;

struct NoWatcher final : Watcher {
  void Listen(Listener /*listener*/) override {}
  bool Watch(const Reads& /*reads*/) override { return false; }
  void Forget() override {}
};

struct NoLink final : Link {
  void Open(Listener& /*listener*/) override {}
  void Send(v1::AgentMessage /*message*/) override {}
  void Probe(std::function<void(absl::Status)> /*done*/) override {}
};

class Pinned : public testing::Test {
 protected:
  Pinned() {
    v1::Identity identity;
    identity.mutable_credentials()->set_authority_pem(authority_.certificate().pem);
    state_.Put(kIdentityPath, identity.SerializeAsString());
    Pin(key_);
  }

  void Pin(const std::string& key) {
    machine_.disk.Put(absl::StrCat(kPublishersPath, "/site.pem"), PublicKeyOf(key).value().pem);
  }

  v1::Signature Sign(v1::Statement statement) const {
    if (statement.authority_sha256().empty())
      statement.set_authority_sha256(authority_.certificate().fingerprint);
    return SignStatement(key_, statement).value();
  }

  v1::Assignment Signed(const std::string& index, uint64_t serial, v1::Statement more = {}) const {
    v1::Assignment assignment = Unsigned(index);
    more.set_revision(Sha256(index));
    more.set_serial(serial);
    *assignment.mutable_signature() = Sign(std::move(more));
    return assignment;
  }

  static v1::Assignment Unsigned(const std::string& index) {
    v1::Assignment assignment;
    assignment.set_index(index);
    return assignment;
  }

  // Why it is refused, or "taken".
  std::string Offer(const v1::Assignment& offer) {
    absl::Status status = publishers_.CheckOffer(offer, current_);
    if (status.ok()) status = publishers_.Remember(offer, current_);
    if (!status.ok()) return std::string(status.message());
    current_ = offer;
    return "taken";
  }

  MemoryMachine machine_;
  MemoryFiles state_;
  NoWatcher watcher_;
  NoLink link_;
  VirtualTime time_;
  Progress progress_;
  RecordingLog log_;
  const CertificateAuthority authority_ = CertificateAuthority::Create(time_.Now()).value();
  std::string key_ = GeneratePublisherKey().value();
  Publishers publishers_{
      {machine_, watcher_, link_, state_, state_, time_, time_, progress_, log_}};
  std::optional<v1::Assignment> current_;
};

TEST_F(Pinned, OnlyWhatAPinnedKeySignedForThisFleetIsTaken) {
  EXPECT_THAT(Offer(Unsigned("a")), HasSubstr("is not signed"));

  v1::Assignment altered = Signed("a", 1);
  altered.set_index("b");
  EXPECT_THAT(Offer(altered), HasSubstr("not the one that was signed"));

  v1::Assignment forged = Signed("b", 1);
  forged.mutable_signature()->set_ed25519(altered.signature().ed25519());
  EXPECT_THAT(Offer(forged), HasSubstr("forged or damaged"));

  v1::Statement elsewhere;
  elsewhere.set_authority_sha256("other");
  EXPECT_THAT(Offer(Signed("a", 1, elsewhere)), HasSubstr("another fleet"));

  v1::Statement rehearsal;
  rehearsal.set_rehearsal(true);
  EXPECT_THAT(Offer(Signed("a", 1, rehearsal)), HasSubstr("only for a dry run"));
  EXPECT_TRUE(publishers_.CheckRehearsal(Signed("a", 1, rehearsal)).ok());
  EXPECT_FALSE(publishers_.CheckRehearsal(Unsigned("a")).ok());

  EXPECT_EQ(Offer(Signed("a", 1)), "taken");
  key_ = GeneratePublisherKey().value();
  EXPECT_THAT(Offer(Signed("b", 2)), HasSubstr("is not in /etc/lockstep/publishers"));
}

TEST_F(Pinned, NothingOlderIsTakenNorTheEmptyAssignment) {
  EXPECT_EQ(Offer(Unsigned("")), "taken");
  EXPECT_EQ(Offer(Signed("a", 1)), "taken");
  EXPECT_EQ(Offer(Signed("b", 2)), "taken");
  EXPECT_THAT(Offer(Signed("a", 1)), HasSubstr("yet it has had one of"));
  EXPECT_THAT(Offer(Unsigned("")), HasSubstr("is not signed"));

  v1::Statement secret;
  secret.set_secret("digest");
  secret.set_serial(9);
  v1::Assignment empty;
  *empty.mutable_signature() = Sign(secret);
  EXPECT_THAT(Offer(empty), HasSubstr("not the one that was signed"));
  EXPECT_EQ(Offer(Signed("a", 3)), "taken");
}

TEST_F(Pinned, TheWayBackLeadsToWhatItHadOrWhatIsSignedAndEndsWithTheNextRevision) {
  current_ = Unsigned("had");
  v1::Statement way;
  for (const char* index : {"had", "signed", "neither"}) way.add_way_back(Sha256(index));
  EXPECT_EQ(Offer(Signed("new", 5, way)), "taken");
  EXPECT_EQ(Offer(Unsigned("had")), "taken");
  EXPECT_EQ(Offer(Signed("signed", 1)), "taken");
  EXPECT_THAT(Offer(Unsigned("neither")), HasSubstr("is not signed"));
  EXPECT_EQ(Offer(Signed("new", 5, way)), "taken");

  EXPECT_EQ(Offer(Signed("newer", 6)), "taken");
  EXPECT_THAT(Offer(Unsigned("had")), HasSubstr("is not signed"));
  EXPECT_THAT(Offer(Signed("new", 5, way)), HasSubstr("yet it has had one of"));
}

TEST_F(Pinned, TheRevisionThatBringsThePinHasAWayBack) {
  ASSERT_TRUE(machine_.disk.Remove(absl::StrCat(kPublishersPath, "/site.pem")).ok());
  EXPECT_EQ(Offer(Unsigned("before")), "taken");
  v1::Statement way;
  way.add_way_back(Sha256("before"));
  EXPECT_EQ(Offer(Signed("pins", 1, way)), "taken");
  Pin(key_);
  EXPECT_EQ(Offer(Unsigned("before")), "taken");
}

TEST_F(Pinned, AKeyThatIsUnpinnedNoLongerSetsTheOrder) {
  EXPECT_EQ(Offer(Signed("stolen", UINT64_MAX)), "taken");
  Pin(key_ = GeneratePublisherKey().value());
  EXPECT_EQ(Offer(Signed("a", 1)), "taken");
}

TEST_F(Pinned, APinThatCannotBeReadOpensNothing) {
  machine_.disk.Put(absl::StrCat(kPublishersPath, "/site.pem"), "damaged");
  EXPECT_THAT(Offer(Unsigned("a")), HasSubstr("is not signed"));
  EXPECT_THAT(Offer(Signed("a", 1)), HasSubstr("is not in"));
}

TEST_F(Pinned, ATestRunsOnlyAsItWasSigned) {
  v1::Order order;
  v1::Order::Test& test = *order.add_tests();
  test.add_arguments("/usr/bin/dcgmi");
  EXPECT_FALSE(publishers_.CheckTests(order).ok());
  v1::Statement statement;
  statement.add_tests(DigestOfCommand(test.arguments()));
  *order.mutable_signature() = Sign(statement);
  EXPECT_TRUE(publishers_.CheckTests(order).ok());
  test.add_arguments("more");
  EXPECT_FALSE(publishers_.CheckTests(order).ok());
}

TEST_F(Pinned, ASecretIsTakenOnlyWithTheNameAndValueThatWereSigned) {
  v1::Statement statement;
  statement.set_secret(DigestOfSecret("key", "value"));
  v1::Secret secret;
  secret.set_value("value");
  EXPECT_FALSE(publishers_.CheckSecrets({{"key", secret}}).ok());
  *secret.mutable_signature() = Sign(statement);
  EXPECT_TRUE(publishers_.CheckSecrets({{"key", secret}}).ok());
  EXPECT_FALSE(publishers_.CheckSecrets({{"other", secret}}).ok());
  secret.set_value("theirs");
  EXPECT_FALSE(publishers_.CheckSecrets({{"key", secret}}).ok());
}

}  // namespace
}  // namespace lockstep::sim
