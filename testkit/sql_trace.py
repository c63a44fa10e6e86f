"""Records every SQL statement of a stack's servers, including transaction control and connection checks."""

import os

from testkit.processes import STARTUP_HOOKS_DIRECTORY, prepend_python_path


class SqlTrace:
    """Create it before the servers start, and start them with `environment`.

    SQLite statements come from its trace callback, and PostgreSQL statements from the stack's database proxy.
    """

    def __init__(self, stack, environment=os.environ):
        self._postgres_statements = []
        self._sqlite_log = stack.directory / "sqlite-statements.txt"
        self._sqlite_log.touch()
        self.environment = prepend_python_path(environment, STARTUP_HOOKS_DIRECTORY)
        self.environment |= {"PONDCAST_TEST_SQL_LOG": str(self._sqlite_log)}
        if stack.is_company:
            self.environment |= {"PGSSLMODE": "disable", "PGGSSENCMODE": "disable"}
            stack.database_proxy.create_observer = lambda: (
                _FrontendParser(self._postgres_statements).parse_data
            )

    def list_statements(self):
        return self._postgres_statements + self._sqlite_log.read_text().splitlines()


class _FrontendParser:
    """Parses the client's side of one unencrypted PostgreSQL connection."""

    def __init__(self, statements):
        self._statements, self._prepared_statements = statements, {}
        self._buffer = bytearray(b"\0")  # Stands in for the type byte, which the startup message lacks.

    def parse_data(self, data):
        self._buffer += data
        while len(self._buffer) >= 5 and len(self._buffer) >= (end := 1 + int.from_bytes(self._buffer[1:5])):
            message_type, fields = chr(self._buffer[0]), self._buffer[5:end].decode("latin-1").split("\0", 2)
            del self._buffer[:end]
            match message_type, fields:
                case "Q", [statement, *_]:  # Query
                    self._statements.append(" ".join(statement.split()))
                case "P", [name, statement, _]:  # Parse
                    self._prepared_statements[name] = " ".join(statement.split())
                case "B", [_portal, name, _]:  # Bind, which precedes each Execute
                    self._statements.append(self._prepared_statements[name])
