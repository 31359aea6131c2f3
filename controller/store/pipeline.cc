#include "controller/store/pipeline.h"

#include <endian.h>
#include <libpq-fe.h>
#include <poll.h>

#include <array>
#include <cerrno>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/status.h"

// RHEL 9's libpq 13 lacks these, and must not keep a controller on SQLite from starting.
#pragma weak PQenterPipelineMode
#pragma weak PQpipelineSync

namespace lockstep {
namespace {

constexpr Oid kBytea = 17;
constexpr Oid kBigint = 20;
constexpr int kBinary = 1;
constexpr int kPatienceMilliseconds = 60'000;

class BinaryRow final : public Sql::Row {
 public:
  BinaryRow(const PGresult& result, int row) : result_(result), row_(row) {}

  int64_t Number(int column) const override {
    uint64_t number = 0;
    for (const char byte : Data(column)) number = number << 8U | static_cast<unsigned char>(byte);
    return static_cast<int64_t>(number);
  }
  string_view Data(int column) const override {
    return {PQgetvalue(&result_, row_, column),
            static_cast<size_t>(PQgetlength(&result_, row_, column))};
  }

 private:
  const PGresult& result_;
  const int row_;
};

// Arguments as libpq takes them.
struct Parameters {
  explicit Parameters(Sql::Arguments arguments) {
    numbers.reserve(arguments.size());
    for (const Sql::Value& argument : arguments) std::visit(*this, argument);
  }
  void operator()(int64_t number) {
    Add(kBigint, &numbers.emplace_back(htobe64(number)), sizeof(number));
  }
  // A null pointer would be NULL.
  void operator()(string_view text) { Add(kBytea, text.empty() ? "" : text.data(), text.size()); }
  void operator()(Sql::Bytes bytes) { (*this)(bytes.data); }
  void Add(Oid type, const void* value, size_t length) {
    types.push_back(type);
    values.push_back(static_cast<const char*>(value));
    lengths.push_back(static_cast<int>(length));
    formats.push_back(kBinary);
  }

  std::vector<uint64_t> numbers;
  std::vector<Oid> types;
  std::vector<const char*> values;
  std::vector<int> lengths;
  std::vector<int> formats;
};

std::string WithNumberedArguments(string_view sql) {
  std::string text;
  for (int number = 0; const char letter : sql)
    text += letter == '?' ? absl::StrCat("$", ++number) : std::string(1, letter);
  return text;
}

std::string OneLine(const char* message) { return absl::StrJoin(Words(message), " "); }

absl::Status ErrorOf(const PGresult& result) {
  const auto field = [&](int name) {
    const char* text = PQresultErrorField(&result, name);
    return std::string(text != nullptr ? text : "");
  };
  const std::string state = field(PG_DIAG_SQLSTATE);
  const std::string cause = field(PG_DIAG_MESSAGE_PRIMARY);
  if (state == "55P03") return absl::AbortedError(cause);
  if (state.starts_with("53"))
    return absl::ResourceExhaustedError(cause + "; free some disk or memory on its server");
  if (state == "42501")
    return absl::FailedPreconditionError(cause +
                                         "; make the controller's role the database's owner");
  if (state.starts_with("XX")) return absl::DataLossError(cause + "; restore it from a backup");
  // libpq's own errors, a server that is stopping, and one that has become a standby.
  if (state.empty() || state.starts_with("08") || state.starts_with("57") || state == "25006")
    return absl::UnavailableError(OneLine(PQresultErrorMessage(&result)));
  return absl::InternalError(cause);
}

}  // namespace

absl::StatusOr<std::unique_ptr<Pipeline>> Pipeline::Connect(const std::string& uri) {
  if (&PQenterPipelineMode == nullptr)
    return absl::FailedPreconditionError("--database needs libpq 14 or later; install a newer one");
  // The URI comes last, and so may overrule the others.
  const std::array<const char*, 8> keys = {
      "connect_timeout",     "target_session_attrs", "application_name", "keepalives_idle",
      "keepalives_interval", "tcp_user_timeout",     "dbname",           nullptr};
  const std::array<const char*, 8> values = {"5", "read-write", "lockstep-controller", "10",
                                             "2", "20000",      uri.c_str(),           nullptr};
  std::unique_ptr<Pipeline> pipeline(
      new Pipeline(PQconnectdbParams(keys.data(), values.data(), /*expand_dbname=*/1)));
  PGconn* connection = pipeline->connection_;
  if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0 ||
      PQenterPipelineMode(connection) != 1) {
    return pipeline->Lost();
  }
  PQsetNoticeProcessor(
      connection, [](void*, const char*) {}, nullptr);
  return pipeline;
}

Pipeline::~Pipeline() { PQfinish(connection_); }

bool Pipeline::IsClosed() {
  pollfd socket{.fd = PQsocket(connection_), .events = POLLRDHUP};
  return poll(&socket, 1, 0) > 0;
}

absl::Status Pipeline::Send(string_view sql, Sql::Arguments arguments) {
  const Parameters parameters(arguments);
  const int count = static_cast<int>(arguments.size());
  const auto [statement, is_new] = statements_.try_emplace(sql);
  if (is_new) {
    statement->second = absl::StrCat("s", statements_.size());
    if (PQsendPrepare(connection_, statement->second.c_str(), WithNumberedArguments(sql).c_str(),
                      count, parameters.types.data()) != 1) {
      return Lost();
    }
    ++awaited_;
  }
  ++awaited_;
  const int sent =
      PQsendQueryPrepared(connection_, statement->second.c_str(), count, parameters.values.data(),
                          parameters.lengths.data(), parameters.formats.data(), kBinary);
  return sent == 1 ? absl::OkStatus() : Lost();
}

absl::Status Pipeline::Await(absl::FunctionRef<void(const Sql::Row&)> take) {
  if (PQpipelineSync(connection_) != 1) return Lost();
  for (; awaited_ > 0; --awaited_) {
    // Or libpq would hold all its rows at once.
    if (awaited_ == 1) PQsetSingleRowMode(connection_);
    for (;;) {
      ASSIGN_OR_RETURN(const Result result, NextResult());
      if (result == nullptr) break;
      if (PQresultStatus(result.get()) == PGRES_FATAL_ERROR) return ErrorOf(*result);
      for (int row = 0; awaited_ == 1 && row < PQntuples(result.get()); ++row)
        take(BinaryRow(*result, row));
    }
  }
  ASSIGN_OR_RETURN(const Result end, NextResult());
  return PQresultStatus(end.get()) == PGRES_PIPELINE_SYNC ? absl::OkStatus() : Lost();
}

// Null at the end of a statement's results.
absl::StatusOr<Pipeline::Result> Pipeline::NextResult() {
  while (PQisBusy(connection_) == 1) {
    const int unsent = PQflush(connection_);
    if (unsent < 0) return Lost();
    // Sending may have read the answer.
    if (PQisBusy(connection_) == 0) break;
    pollfd socket{.fd = PQsocket(connection_), .events = POLLIN};
    if (unsent == 1) socket.events |= POLLOUT;
    if (poll(&socket, 1, kPatienceMilliseconds) == 0) {
      return absl::UnavailableError(
          "it has not answered for a minute; check its server, and any synchronous standby");
    }
    if (PQconsumeInput(connection_) != 1) return Lost();
  }
  return Result(PQgetResult(connection_), PQclear);
}

absl::Status Pipeline::Lost() const {
  return absl::UnavailableError(OneLine(PQerrorMessage(connection_)));
}

absl::StatusOr<std::string> NameOfDatabase(const std::string& uri) {
  const bool is_uri = uri.starts_with("postgresql://") || uri.starts_with("postgres://");
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(
      is_uri ? PQconninfoParse(uri.c_str(), nullptr) : nullptr, PQconninfoFree);
  if (options == nullptr) {
    return absl::InvalidArgumentError(
        "--database takes a URI such as postgresql://lockstep@db1/lockstep, with special "
        "characters percent-encoded; for SQLite, leave it out");
  }
  const auto value = [&](string_view key) -> string_view {
    const PQconninfoOption* option = options.get();
    while (option->keyword != key) option = std::next(option);
    return option->val != nullptr ? option->val : "";
  };
  return absl::StrCat("postgresql://", value("host"), "/", value("dbname"));
}

}  // namespace lockstep
