/* Makes one profile of a whole fleet from the series that its agents export. The server sums over
 * hosts and time, so an answer grows with the hot code and not with the fleet. */
#pragma once

#include "profile/store/store.h"

/* The totalled profile. A filter without a time reads the last week. */
Profile *prometheus_read(const char *url, const RunFilter *filter, GError **error);
