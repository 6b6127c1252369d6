//! Engineers' abbreviations, spelled out. A small model reads `ORM` as "or" and "m", and so finds
//! no likeness in an entry that names a library and never says what it is.

const MEANINGS: &str = "\
a11y: accessibility
acl: access control permissions
adr: architecture decision record
apm: performance monitoring
auth: authentication login
authn: authentication login
authz: authorization permissions
cd: continuous deployment pipeline
cdn: content delivery network cache
ci: continuous integration build pipeline
cli: command line tool
cms: content management system
cors: cross-origin requests
crm: customer relationship management
csp: content security policy
csrf: cross-site request forgery
cve: security vulnerability
db: database
deps: dependencies packages
dlq: dead letter queue
dr: disaster recovery backup
e2e: end-to-end browser tests
env: environment
etl: data pipeline
gdpr: personal data privacy law
i18n: internationalization translation
iac: infrastructure as code
iam: identity and access management
ide: code editor
infra: infrastructure hosting
jwt: signed access token
k8s: kubernetes
kms: encryption key management
l10n: localization translation
lb: load balancer
llm: large language model
mfa: multi-factor authentication
mq: message queue
msrv: minimum supported rust version
o11y: observability monitoring
oidc: openid connect login
oom: out of memory
orm: sql database access library
otel: opentelemetry tracing
pii: personal data privacy
pr: pull request review
prod: production
qa: quality assurance testing
rbac: role-based access permissions
repo: git repository
rpc: remote procedure call api
sdk: client library
semver: semantic versioning
sla: service level uptime
slo: service level uptime
spa: single-page web frontend
sso: single sign-on login
ssr: server-side rendering
tls: https certificate encryption
ttl: expiry time
tz: time zone
ui: user interface frontend
ux: user experience design
vcs: git version control
xss: cross-site scripting";

/// The words that a part of a question stands for, if it is an abbreviation.
pub fn meaning(word: &str) -> impl Iterator<Item = &str> {
    let word = word.trim_matches(|it: char| !it.is_alphanumeric());
    let spellings = [Some(word), word.strip_suffix('s')];
    let is_it = |short: &str| spellings.iter().flatten().any(|it| it.eq_ignore_ascii_case(short));
    let found = MEANINGS.lines().filter_map(|line| line.split_once(": ")).find(|it| is_it(it.0));
    found.into_iter().flat_map(|(_, meaning)| meaning.split(' '))
}
