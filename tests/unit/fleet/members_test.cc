#include "core/pki/token.h"
#include "tests/unit/fleet/fleet_fixture.h"

namespace lockstep {
namespace {

using absl::StatusCode;

class MembersTest : public FleetTest {
 protected:
  std::string Secret(const v1::CreateTokenRequest& request) {
    return fleet_->tokens().Create("ana", request).value();
  }
  absl::Status Try(const std::string& secret, string_view hostname, string_view key) {
    return fleet_->members().Enrol(secret, hostname, key).status();
  }
  v1::CredentialRecord Credential(const std::string& key) const {
    v1::CredentialRecord credential;
    credential.set_name("ana");
    credential.set_role(v1::ROLE_OPERATOR);
    credential.set_key_id(key);
    *credential.mutable_expires() = ToProto(time_.Now() + absl::Hours(1));
    return credential;
  }
};

TEST_F(MembersTest, ATokenEnrolsOneKey) {
  const std::string secret = Secret(TokenFor("a"));
  EXPECT_TRUE(Try(secret, "", "key of a").ok());
  EXPECT_THAT(Try(secret, "", "other"), FailsWith(StatusCode::kInvalidArgument, "already used"));
  EXPECT_TRUE(Try(secret, "", "key of a").ok()) << "the first answer may have been lost";
  Connect("a");
  EXPECT_THAT(Try(secret, "", "key of a"), FailsWith(StatusCode::kInvalidArgument, "already used"));
}

TEST_F(MembersTest, HopelessTokensSayWhy) {
  EXPECT_THAT(Try("made up", "a", "k"), FailsWith(StatusCode::kInvalidArgument, "unknown"));
  const std::string revoked = Secret(TokenFor("a"));
  ASSERT_TRUE(fleet_->tokens().Revoke("ana", TokenId(revoked)).ok());
  EXPECT_THAT(Try(revoked, "a", "k"), FailsWith(StatusCode::kInvalidArgument, "revoked"));
  const std::string late = Secret(TokenFor("a"));
  time_.Advance(absl::Hours(1));
  EXPECT_THAT(Try(late, "a", "k"), FailsWith(StatusCode::kInvalidArgument, "expired at"));
}

TEST_F(MembersTest, AnImageTokenNamesNodesByHostnameAndTakesOverNone) {
  v1::CreateTokenRequest request = TokenFor("", {{"rack", "r7"}});
  request.set_uses(2);
  const std::string secret = Secret(request);
  EXPECT_TRUE(Try(secret, "a", "1").ok());
  EXPECT_THAT(Try(secret, "a", "2"), FailsWith(StatusCode::kAlreadyExists, "--replace"));
  EXPECT_THAT(Try(secret, "a b", "2"), FailsWith(StatusCode::kFailedPrecondition, "hostname"));
  EXPECT_TRUE(Try(secret, "b", "2").ok());
  EXPECT_THAT(Try(secret, "c", "3"), FailsWith(StatusCode::kInvalidArgument, "all 2 times"));
  EXPECT_EQ(Look("b").record().labels().at("rack"), "r7");
}

TEST_F(MembersTest, ReplacingKeepsLabelsAndHistoryAndRevokesTheOldKey) {
  Peer& old = Join("a", {{"role", "training"}});
  Say(old, ResultReport(1, 1, "x", v1::STATE_OK));
  v1::CreateTokenRequest request = TokenFor("a");
  EXPECT_THAT(fleet_->tokens().Create("ana", request).status(),
              FailsWith(StatusCode::kAlreadyExists, "--replace"));
  request.set_replaces(true);
  ASSERT_TRUE(Try(Secret(request), "", "new key").ok());

  EXPECT_THAT(old.closed.value(), FailsWith(StatusCode::kUnauthenticated, "revoked"));
  EXPECT_FALSE(fleet_->members().Authenticate("a", "key of a").ok());
  EXPECT_TRUE(fleet_->members().Authenticate("a", "new key").ok());
  EXPECT_EQ(Look("a").record().labels().at("role"), "training");
  EXPECT_TRUE(Look("a").results().empty());
  EXPECT_TRUE(std::ranges::any_of(History(), &v1::HistoryEntry::has_result));
}

TEST_F(MembersTest, RemovalClosesTheStreamAndGenerationsStillRise) {
  Peer& peer = Join("a");
  fleet_->sessions().Receive(peer.id, ResultReport(1, 1, "x", v1::STATE_OK));
  v1::RemoveNodesRequest request;
  request.add_nodes("a");
  ASSERT_TRUE(fleet_->members().Remove("ana", request).ok());
  time_.RunUntilIdle();
  EXPECT_THAT(peer.closed.value(), FailsWith(StatusCode::kUnauthenticated, "revoked"));
  EXPECT_FALSE(fleet_->sessions().Attach("a", "key of a", peer).ok());
  EXPECT_TRUE(fleet_->views().ListNodes({})->nodes().empty());
  EXPECT_GT(Join("a").assignment.generation().number(), peer.assignment.generation().number());
}

TEST_F(MembersTest, AKeySpeaksForItsOwnNodeAlone) {
  Enrol("a");
  Enrol("b");
  Peer peer;
  EXPECT_TRUE(absl::IsUnauthenticated(fleet_->sessions().Attach("b", "key of a", peer).status()));
}

TEST_F(MembersTest, ACredentialEndsByRevocationOrExpiry) {
  Credentials& credentials = fleet_->credentials();
  ASSERT_TRUE(credentials.Add(Credential("first")).ok());
  EXPECT_TRUE(credentials.Authenticate("ana", "first").ok());
  EXPECT_TRUE(absl::IsAlreadyExists(credentials.Add(Credential("second"))));
  ASSERT_TRUE(credentials.Revoke("admin", "ana").ok());
  EXPECT_FALSE(credentials.Authenticate("ana", "first").ok());

  ASSERT_TRUE(credentials.Add(Credential("second")).ok());
  EXPECT_THAT(credentials.Authenticate("ana", "first"),
              FailsWith(StatusCode::kUnauthenticated, "revoked"));
  time_.Advance(absl::Hours(1));
  EXPECT_THAT(credentials.Authenticate("ana", "second"),
              FailsWith(StatusCode::kUnauthenticated, "expired"));
}

TEST_F(MembersTest, ACredentialCannotBeANodeOrAController) {
  v1::CredentialRecord credential = Credential("key");
  for (const v1::Role role : {v1::ROLE_NODE, v1::ROLE_CONTROLLER, v1::ROLE_UNSPECIFIED}) {
    credential.set_role(role);
    EXPECT_TRUE(absl::IsInvalidArgument(fleet_->credentials().Add(credential)));
  }
}

}  // namespace
}  // namespace lockstep
