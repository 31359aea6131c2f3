#pragma once

#include "controller/audit/auditor.h"
#include "controller/web/routes.h"

namespace lockstep {

// They are those of `lockstep report`: format, table, since, until (or at) and nodes.
absl::StatusOr<v1::ReportRequest> ParseReportArguments(const HttpRequest& request, absl::Time now);

// What that command writes, as an attachment. Any problems with the history are also in a header.
absl::StatusOr<HttpResponse> DownloadReport(Auditor& auditor, const Clock& clock,
                                            const HttpRequest& request);

}  // namespace lockstep
