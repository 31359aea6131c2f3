#include "controller/store/sqlite.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>

#include "absl/cleanup/cleanup.h"
#include "absl/container/flat_hash_map.h"
#include "core/base/descriptor.h"
#include "core/base/status.h"

namespace lockstep {
namespace {

constexpr int kBusyMilliseconds = 5000;

struct Binder {
  // SQLite takes a null pointer for NULL, even with a length of 0.
  static const char* Start(string_view text) { return text.empty() ? "" : text.data(); }

  int operator()(int64_t number) const { return sqlite3_bind_int64(statement, index, number); }
  int operator()(string_view text) const {
    return sqlite3_bind_text64(statement, index, Start(text), text.size(), nullptr, SQLITE_UTF8);
  }
  int operator()(Sql::Bytes bytes) const {
    return sqlite3_bind_blob64(statement, index, Start(bytes.data), bytes.data.size(), nullptr);
  }

  sqlite3_stmt* statement;
  int index;
};

class SqliteRow final : public Sql::Row {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  int64_t Number(int column) const override { return sqlite3_column_int64(statement_, column); }
  string_view Data(int column) const override {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_, column));
    return {data, static_cast<size_t>(sqlite3_column_bytes(statement_, column))};
  }

 private:
  sqlite3_stmt* statement_;
};

class Sqlite final : public Sql {
 public:
  explicit Sqlite(std::string path) : path_(std::move(path)) {}
  Sqlite(const Sqlite&) = delete;
  Sqlite& operator=(const Sqlite&) = delete;
  ~Sqlite() override {
    for (const auto& [sql, statement] : statements_) sqlite3_finalize(statement);
    sqlite3_close(connection_);
  }

  absl::Status Connect() {
    RETURN_IF_ERROR(Check(sqlite3_open_v2(path_.c_str(), &connection_,
                                          SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr)));
    sqlite3_busy_timeout(connection_, kBusyMilliseconds);
    return Check(sqlite3_exec(connection_,
                              "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                              "PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY;"
                              "PRAGMA cache_size = -32768; PRAGMA wal_autocheckpoint = 16384",
                              nullptr, nullptr, nullptr));
  }

  Dialect dialect() const override { return Dialect::kSqlite; }
  const std::string& name() const override { return path_; }

  absl::Status InTransaction(Access access, absl::FunctionRef<absl::Status()> body) override {
    RETURN_IF_ERROR(Run(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN", {}));
    absl::Status status = body();
    if (status.ok()) status = Run("COMMIT", {});
    // After some errors, such as a full disk, SQLite has rolled back by itself.
    if (sqlite3_get_autocommit(connection_) == 0) status.Update(Run("ROLLBACK", {}));
    return status;
  }

  absl::Status Run(string_view sql, Arguments arguments) override {
    return Query(sql, arguments, [](const Row&) { return absl::OkStatus(); });
  }

  absl::Status Query(string_view sql, Arguments arguments, Visit visit) override {
    ASSIGN_OR_RETURN(sqlite3_stmt* const statement, Prepare(sql));
    const absl::Cleanup reset = [statement] {
      sqlite3_reset(statement);
      sqlite3_clear_bindings(statement);
    };
    int index = 0;
    for (const Value& argument : arguments) {
      RETURN_IF_ERROR(Check(std::visit(Binder{statement, ++index}, argument)));
    }
    for (;;) {
      const int code = sqlite3_step(statement);
      if (code != SQLITE_ROW) return Check(code);
      RETURN_IF_ERROR(visit(SqliteRow(statement)));
    }
  }

  // The write-ahead log keeps old pages until it is emptied. 1 says that a reader was in the way.
  bool Scrub() override { return QueryNumber("PRAGMA wal_checkpoint(TRUNCATE)").value_or(1) == 0; }

 private:
  absl::StatusOr<sqlite3_stmt*> Prepare(string_view sql) {
    if (const auto found = statements_.find(sql); found != statements_.end()) return found->second;
    sqlite3_stmt* statement = nullptr;
    RETURN_IF_ERROR(Check(sqlite3_prepare_v3(connection_, sql.data(), static_cast<int>(sql.size()),
                                             SQLITE_PREPARE_PERSISTENT, &statement, nullptr)));
    statements_.emplace(sql, statement);
    return statement;
  }

  // SQLite keeps no errno of some failures, so this tries a file of its own.
  bool IsDiskReadOnly() const {
    const std::string probe = path_ + "-probe";
    const Descriptor file(openat(AT_FDCWD, probe.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
    if (!file) return errno == EROFS;
    unlink(probe.c_str());
    return false;
  }

  absl::Status Check(int code) const {
    if (code == SQLITE_OK || code == SQLITE_DONE) return absl::OkStatus();
    const auto failure = [this](absl::StatusCode kind, string_view remedy) {
      return absl::Status(kind, absl::StrCat("cannot use the controller's database ", path_, ": ",
                                             sqlite3_errmsg(connection_), remedy));
    };
    if ((code == SQLITE_IOERR || code == SQLITE_CANTOPEN) && IsDiskReadOnly()) {
      return failure(absl::StatusCode::kFailedPrecondition,
                     "; its file system is read-only, so check the disk and mount it again");
    }
    switch (code) {
      case SQLITE_FULL:
        return failure(absl::StatusCode::kResourceExhausted,
                       "; the disk is full, so free some space on it");
      case SQLITE_IOERR:  // An exhausted quota shows as this.
        return failure(absl::StatusCode::kResourceExhausted,
                       "; if the disk is full, free some space on it, and if not, check the disk");
      case SQLITE_CORRUPT:
      case SQLITE_NOTADB:
        return failure(absl::StatusCode::kDataLoss, "; restore it from a backup");
      case SQLITE_BUSY:
        return failure(absl::StatusCode::kAborted, "; close the other program that is using it");
      case SQLITE_READONLY:
      case SQLITE_CANTOPEN:
        return failure(absl::StatusCode::kFailedPrecondition,
                       "; let the controller's user write to its directory");
      default:
        return failure(absl::StatusCode::kInternal, "");
    }
  }

  const std::string path_;
  sqlite3* connection_ = nullptr;
  absl::flat_hash_map<std::string, sqlite3_stmt*> statements_;
};

}  // namespace

absl::StatusOr<std::unique_ptr<Sql>> OpenSqlite(const std::string& path) {
  // SQLite gives its other files the mode of this one.
  if (path != ":memory:" && !Descriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600))) {
    return LastError("open", path);
  }
  auto database = std::make_unique<Sqlite>(path);
  RETURN_IF_ERROR(database->Connect());
  return database;
}

}  // namespace lockstep
