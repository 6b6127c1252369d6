# These four checks call the suite's fixture tools, such as test_missing_capability, which hubbub
# does not have. The suite reports them as not testable, and counts that as a failure.
server:
  - server-stateless:sep-2575-server-rejects-undeclared-capability
  - server-stateless:sep-2575-missing-capability-http-400
  - server-stateless:sep-2575-http-server-no-independent-requests-on-stream
  - server-stateless:sep-2575-server-no-log-without-loglevel
