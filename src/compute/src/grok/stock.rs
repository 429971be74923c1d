//! The named patterns that every grok pattern can use. None needs look-around, so all run in linear time.

pub const STOCK: &[(&str, &str)] = &[
    ("WORD", r"\b\w+\b"),
    ("NOTSPACE", r"\S+"),
    ("SPACE", r"\s*"),
    ("DATA", r".*?"),
    ("GREEDYDATA", r".*"),
    ("INT", r"[-+]?\d+"),
    ("POSINT", r"\b[1-9]\d*\b"),
    ("NONNEGINT", r"\b\d+\b"),
    ("NUMBER", r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)"),
    ("BASE10NUM", "%{NUMBER}"),
    ("BASE16NUM", r"[-+]?(?:0x)?[[:xdigit:]]+"),
    ("QUOTEDSTRING", r#""%{INQUOTES}"|'[^'\\]*(?:\\.[^'\\]*)*'|`[^`\\]*(?:\\.[^`\\]*)*`"#),
    ("QS", "%{QUOTEDSTRING}"),
    ("INQUOTES", r#"[^"\\]*(?:\\.[^"\\]*)*"#),
    ("UUID", r"[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}"),
    ("USERNAME", r"[\w.-]+"),
    ("USER", "%{USERNAME}"),
    ("EMAILLOCALPART", r"[\w!#$%&'*+/=?^`{|}~-]+(?:\.[\w!#$%&'*+/=?^`{|}~-]+)*"),
    ("EMAILADDRESS", "%{EMAILLOCALPART}@%{HOSTNAME}"),
    ("HTTPDUSER", "%{EMAILADDRESS}|%{USER}"),
    (
        "LOGLEVEL",
        "(?i-u:trace|debug|info(?:rmation)?|notice|warn(?:ing)?|err(?:or)?|crit(?:ical)?|alert|fatal|severe|emerg(?:ency)?)",
    ),
    // Networks.
    ("OCTET", r"25[0-5]|2[0-4]\d|[01]\d\d|\d\d?"),
    ("IPV4", r"\b%{OCTET}\.%{OCTET}\.%{OCTET}\.%{OCTET}\b"),
    ("HEXTET", "[[:xdigit:]]{1,4}"),
    (
        "IPV6",
        concat!(
            r"(?:\b%{HEXTET}:(?:(?:%{HEXTET}:){5}(?:%{IPV4}|%{HEXTET}:%{HEXTET})|(?:%{HEXTET}:){0,6}:%{IPV6TAIL}?)",
            r"|::%{IPV6TAIL}?)(?:%\w+)?"
        ),
    ),
    ("IPV6TAIL", r"(?:%{HEXTET}:){0,5}%{IPV4}|%{HEXTET}(?::%{HEXTET}){0,6}"),
    ("IP", "%{IPV6}|%{IPV4}"),
    ("HOSTNAME", r"\b[[:alnum:]][\w-]*(?:\.[[:alnum:]][\w-]*)*"),
    // An IPv4 address is spelled like a host's name.
    ("IPORHOST", "%{IPV6}|%{HOSTNAME}"),
    ("HOSTPORT", "%{IPORHOST}:%{POSINT}"),
    ("MAC", r"[[:xdigit:]]{2}(?:[:-][[:xdigit:]]{2}){5}|[[:xdigit:]]{4}(?:\.[[:xdigit:]]{4}){2}"),
    // Paths and addresses.
    ("UNIXPATH", r#"/[^\s"'<>()\[\]|;]*"#),
    ("WINPATH", r#"(?:[[:alpha:]]:|\\)(?:\\[^\\?*"<>|\r\n]*)+"#),
    ("PATH", "%{UNIXPATH}|%{WINPATH}"),
    ("URIPROTO", r"[[:alpha:]][[:alnum:]+.-]+"),
    ("URIHOST", r"(?:%{IPORHOST}|\[%{IPV6}\])(?::%{POSINT})?"),
    ("URIPATH", r#"/[^\s"<>?\[\]]*"#),
    ("URIPARAM", r#"\?[^\s"]*"#),
    ("URIPATHPARAM", "%{URIPATH}%{URIPARAM}?"),
    ("URI", r"%{URIPROTO}://(?:%{USER}(?::[^\s@]*)?@)?%{URIHOST}?%{URIPATH}?%{URIPARAM}?"),
    // Times.
    (
        "MONTH",
        concat!(
            r"\b(?:[Jj](?:an(?:uary)?|une?|uly?)|[Ff]eb(?:ruary)?|[Mm]a(?:r(?:ch)?|y)|[Aa](?:pr(?:il)?|ug(?:ust)?)",
            r"|[Ss]ep(?:tember)?|[Oo]ct(?:ober)?|[Nn]ov(?:ember)?|[Dd]ec(?:ember)?)\b"
        ),
    ),
    ("MONTHNUM", "1[0-2]|0?[1-9]"),
    ("MONTHNUM2", "1[0-2]|0[1-9]"),
    ("MONTHDAY", r"[12]\d|3[01]|0?[1-9]"),
    ("DAY", "Mon(?:day)?|Tue(?:sday)?|Wed(?:nesday)?|Thu(?:rsday)?|Fri(?:day)?|Sat(?:urday)?|Sun(?:day)?"),
    ("YEAR", r"\d{4}|\d\d"),
    ("HOUR", r"[01]\d|2[0-3]|\d"),
    ("MINUTE", r"[0-5]\d"),
    ("SECOND", r"(?:[0-5]\d|60|\d)(?:[.,:]\d+)?"),
    ("TIME", "%{HOUR}:%{MINUTE}(?::%{SECOND})?"),
    ("TZ", "[ACEMP][DS]T|UTC|GMT"),
    ("ISO8601_TIMEZONE", "Z|[-+]%{HOUR}(?::?%{MINUTE})?"),
    ("TIMESTAMP_ISO8601", "%{YEAR}-%{MONTHNUM}-%{MONTHDAY}[T ]%{HOUR}:?%{MINUTE}(?::?%{SECOND})?%{ISO8601_TIMEZONE}?"),
    ("DATE_US", "%{MONTHNUM}[/-]%{MONTHDAY}[/-]%{YEAR}"),
    ("DATE_EU", "%{MONTHDAY}[./-]%{MONTHNUM}[./-]%{YEAR}"),
    ("DATE", "%{DATE_US}|%{DATE_EU}"),
    ("DATESTAMP", "%{DATE}[ -]%{TIME}"),
    ("HTTPDATE", r"\d{1,2}/[[:alpha:]]{3}/\d{4}:\d{2}:\d{2}:\d{2}(?:\.\d+)? [-+]\d{4}"),
    ("SYSLOGTIMESTAMP", "%{MONTH} +%{MONTHDAY} %{TIME}"),
    // Programs.
    ("JAVACLASS", r"[[:alpha:]$_][\w$]*(?:\.[[:alpha:]$_][\w$]*)*"),
    ("PROG", r"[^\s\[\]]+"),
    // Whole lines.
    (
        "COMMONAPACHELOG",
        concat!(
            r#"%{NOTSPACE:clientip} %{NOTSPACE:ident} %{NOTSPACE:auth} \[%{HTTPDATE:timestamp}\] "#,
            r#""(?:%{WORD:verb} (?<request>[^\s"\\]*(?:\\.[^\s"\\]*)*)(?: HTTP/(?<httpversion>[\d.]+))?"#,
            r#"|%{INQUOTES:rawrequest})" (?:%{NONNEGINT:response:int}|-) (?:%{NONNEGINT:bytes:int}|-)"#
        ),
    ),
    ("COMBINEDAPACHELOG", r#"%{COMMONAPACHELOG} "%{INQUOTES:referrer}" "%{INQUOTES:agent}""#),
    ("HTTPD_COMMONLOG", "%{COMMONAPACHELOG}"),
    ("HTTPD_COMBINEDLOG", "%{COMBINEDAPACHELOG}"),
    ("NGINXACCESS", "%{COMBINEDAPACHELOG}"),
    (
        "HTTPD_ERRORLOG",
        concat!(
            r"\[(?<timestamp>%{DAY} %{SYSLOGTIMESTAMP} %{YEAR})\] \[(?:(?<module>\w*):)?%{WORD:loglevel}\] ",
            r"(?:\[pid %{INT:pid:int}(?::tid %{INT:tid:int})?\] )?(?:\[client (?<client>[^\]]+)\] )?%{GREEDYDATA:message}"
        ),
    ),
    (
        "NGINXERROR",
        concat!(
            r"(?<timestamp>\d{4}/\d\d/\d\d %{TIME}) \[%{WORD:loglevel}\] %{INT:pid:int}#%{INT:tid:int}: ",
            r"(?:\*%{INT:connection:int} )?%{GREEDYDATA:message}"
        ),
    ),
    ("SYSLOGHOST", "%{IPORHOST}"),
    ("SYSLOGPROG", r"%{PROG:program}(?:\[%{INT:pid:int}\])?"),
    ("SYSLOGBASE", "(?<timestamp>%{SYSLOGTIMESTAMP}|%{TIMESTAMP_ISO8601}) %{SYSLOGHOST:logsource} %{SYSLOGPROG}:"),
    ("SYSLOGLINE", "(?:<%{INT:priority:int}>)?%{SYSLOGBASE} ?%{GREEDYDATA:message}"),
    (
        "SYSLOG5424LINE",
        concat!(
            r"<%{INT:priority:int}>\d+ (?:-|%{TIMESTAMP_ISO8601:timestamp}) (?:-|%{NOTSPACE:logsource}) ",
            r"(?:-|%{NOTSPACE:program}) (?:-|%{NOTSPACE:procid}) (?:-|%{NOTSPACE:msgid}) ",
            r"(?:-|(?<data>(?:\[[^\]\\]*(?:\\.[^\]\\]*)*\])+))(?: %{GREEDYDATA:message})?"
        ),
    ),
];

pub const WHOLE_LINES: &[&str] = &[
    "COMMONAPACHELOG",
    "COMBINEDAPACHELOG",
    "HTTPD_COMMONLOG",
    "HTTPD_COMBINEDLOG",
    "NGINXACCESS",
    "HTTPD_ERRORLOG",
    "NGINXERROR",
    "SYSLOGLINE",
    "SYSLOG5424LINE",
];
