// The address that `dsindex dashboard` prints has the token in it. The browser has taken that in by now, so go on without.
"use strict";

if (new URL(document.URL).password) location.replace(location.origin + location.pathname + location.search + location.hash);
