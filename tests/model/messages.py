"""Messages that quote a secret, each with words that must stay readable, and messages that hold none."""

SECRET = "s3cr3tC4nary"
_IN_POD = 'for Container "db" in Pod "db-0_shop(7f0c)" failed - error:'
_MOUNT = 'MountVolume.SetUp failed for volume "data" : '

LEAKS = [
    (f'Liveness probe failed: command "check {SECRET} ping" timed out', "timed out"),
    (f'Readiness probe failed: command timed out: "sh -c check \\"a\\" {SECRET}" timed out after 1s', "after 1s"),
    (
        f"Exec lifecycle hook ([sh -c [ -f x ] && login {SECRET}]) {_IN_POD} command 'sh -c [ -f x ] && login 'me' "
        f'{SECRET}\' exited with 1: ERROR 2002, message: "ERROR 2002\\n"',
        "exited with 1: ERROR 2002",
    ),
    (
        f'HTTP lifecycle hook (/drain/{SECRET}) {_IN_POD} Get "http://10.0.0.7:80/drain/{SECRET}": EOF',
        '"http://10.0.0.7:80/<redacted>": EOF',
    ),
    (f'Startup probe failed: Get "http://10.0.0.7/up?k=a b{SECRET}": context deadline exceeded', "deadline exceeded"),
    (
        f"{_MOUNT}mount failed: exit status 32\nMounting command: mount\nMounting arguments: -t cifs -o "
        f"user=me%{SECRET} //nas/share /var/lib/kubelet\nOutput: mount error(13): Permission denied",
        "Output: mount error(13): Permission denied",
    ),
    (f"error while running mount args: [-t ceph [::1]:/ -o k={SECRET}] stderr: no mds is up", "no mds is up"),
    (f'rpc error: desc = "probe: command \\"check \\\\\\"{SECRET}\\\\\\"\\" timed out"', "timed out"),
    (
        f'exec failed: exec: "login {SECRET}": stat login {SECRET}: no such file or directory: unknown',
        "stat login <redacted>: no such file",
    ),
    (f'invalid environment variable "DB={SECRET}\\x00": contains nul byte', "contains nul byte"),
    (f"{_MOUNT}bad option username=me,password=a,{SECRET} was refused", "was refused"),
    (f'rpc error: Post "https://admin:{SECRET}@array.example/v1/attach": 503', "//<redacted>@array.example/v1"),
    (f"cannot reach redis://:a/{SECRET}@cache:6379: refused", "cache:6379: refused"),
    (f"GET https://blob.example/disk?sv=1&x={SECRET}: 403", "https://blob.example/disk?<redacted>: 403"),
    (f"posting to https://hooks.slack.com/services/{SECRET} failed", "failed"),
    (f"GET /up?k={SECRET} gave 500", "gave 500"),
    (f"dial me:{SECRET}@tcp(db:3306)/shop: refused", "(db:3306)/shop: refused"),
    (f"401 for Authorization: Bearer {SECRET} from the array", "from the array"),
    (f"the bearer token {SECRET} has expired", "has expired"),
    (f"sent Authorization: Basic {SECRET}== and got 401", "and got 401"),
    (f"sent Authorization: Token {SECRET} and got 401", "and got 401"),
    (f"map[X-Api-Key:[{SECRET}]] was refused", "was refused"),
    (f'{{"clientSecret":"a b {SECRET}","error":"denied"}}', '"error":"denied"'),
    (f'body: "{{\\"password\\": \\"{SECRET}\\"}}" was refused', "was refused"),
    (f"login failed, password: {SECRET}", "login failed"),
    (f"aws_secret_access_key={SECRET} is not valid", "is not valid"),
    (f"Server=db;Pwd={SECRET} timed out", "timed out"),
    (f"unknown flag in: tool --db-password {SECRET} --verbose", "--verbose"),
    (f"sh: redis-cli -h db -a {SECRET} ping: not found", "not found"),
    (f"+ mysqladmin -uroot -p{SECRET} ping", "mysqladmin -uroot"),
    (f"+ curl -fs -u me:{SECRET} localhost", "localhost"),
    (f"mount -t cifs -o user=me%{SECRET},vers=3 //nas/share failed", "//nas/share failed"),
    (f"Mounting arguments: -t cifs {SECRET} mount error(13): Permission denied", "Permission denied"),
    (f'invalid header field value "Key {SECRET}\\n" for key X-Key', "for key X-Key"),
    (f"iscsiadm -o update -n node.session.auth.password -v {SECRET} failed", "failed"),
    (f'request secrets:<key:"password" value:"{SECRET}" > was refused', "was refused"),
    (f'the password "{SECRET}" was refused', "was refused"),
    (f'the token "{SECRET}" was refused', "was refused"),
    (f"db_password_2={SECRET} was refused", "was refused"),
]

HARMLESS = [
    f'{_MOUNT}secret "db-password" not found',
    f"{_MOUNT}failed to sync secret cache: timed out waiting for the condition",
    f'{_MOUNT}failed to fetch token: serviceaccounts "app" not found',
    f'{_MOUNT}failed to fetch token: Post "https://10.0.0.1:443": dial tcp 10.0.0.1:443: i/o timeout',
    f"{_MOUNT}dial unix:///csi/csi.sock: connection refused",
    "couldn't find key password in Secret shop/db",
    "failed to get secret: db-login not found",
    "failed to refresh cached credentials: NoCredentialProviders: no valid providers in chain",
    "failed to fetch oauth token: 401 Unauthorized",
    "invalid bearer token, service account token has expired",
    "password authentication failed for user app",
    'Failed to pull image "reg.example:5000/app:1.2@sha256:0a1b": Head "https://reg.example/v2/app/manifests/1.2": EOF',
    "cannot read the password: permission denied",
    "token_file=/var/run/token is empty",
    "no basic auth credentials",
    'exec: "serve": executable file not found in $PATH',
    "driver name csi.example.com not found in the list of registered CSI drivers",
    "Unable to attach or mount volumes: unmounted volumes=[data], unattached volumes=[token kube-api-access-x7]",
    'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) db-0',
    "0/3 nodes are available: 1 node(s) had untolerated taint {example.com/auth: true}, 2 Too many pods.",
    "label example.com/auth=true added",
    'User "oidc:jane@example.com" cannot list resource "pods"',
    "Liveness probe failed: HTTP probe failed with statuscode: 503",
    "command terminated with exit code 137",
]
