"""What a pod refers to by name: its images, its nodes, and what its node's credential can reach.

No value of its environment is ever decoded.
"""

from msgspec import field

from inspector.model.meta import KubeObject, Meta, Model, Present
from inspector.model.pod import ClaimSource, PodAnnotations, ResourceClaimName


class Named(Model, frozen=True):
    name: str = ""


class EnvSource(Model, frozen=True):
    secret_ref: Named | None = None
    config_map_ref: Named | None = None


class EnvValueSource(Model, frozen=True):
    secret_key_ref: Named | None = None
    config_map_key_ref: Named | None = None


class EnvVar(Model, frozen=True):
    value_from: EnvValueSource | None = None


class ContainerReferences(Model, frozen=True):
    name: str = ""
    image: str = ""
    env: tuple[EnvVar, ...] = ()
    env_from: tuple[EnvSource, ...] = ()


class SecretUser(Model, frozen=True):
    """A volume source names its Secret in one of these ways."""

    secret_name: str = ""
    secret_ref: Named | None = None
    node_publish_secret_ref: Named | None = None


class Projection(Model, frozen=True):
    secret: Named | None = None
    config_map: Named | None = None


class Projected(Model, frozen=True):
    sources: tuple[Projection, ...] | None = None


class VolumeReferences(Model, frozen=True):
    name: str = ""
    config_map: Named | None = None
    projected: Projected | None = None
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Present | None = None
    secret: SecretUser | None = None
    csi: SecretUser | None = None
    azure_file: SecretUser | None = None
    cephfs: SecretUser | None = None
    cinder: SecretUser | None = None
    flex_volume: SecretUser | None = None
    iscsi: SecretUser | None = None
    rbd: SecretUser | None = None
    scale_io: SecretUser | None = field(default=None, name="scaleIO")
    storageos: SecretUser | None = None

    def secret_names(self) -> list[str]:
        plugins = (self.azure_file, self.cephfs, self.cinder, self.flex_volume, self.iscsi, self.rbd, self.scale_io)
        return [
            user.secret_name or (user.secret_ref or user.node_publish_secret_ref or Named()).name
            for user in (self.secret, self.csi, *plugins, self.storageos)
            if user is not None
        ]


class ReferencesSpec(Model, frozen=True):
    node_name: str = ""
    service_account_name: str = ""
    image_pull_secrets: tuple[Named, ...] = ()
    containers: tuple[ContainerReferences, ...] = ()
    init_containers: tuple[ContainerReferences, ...] = ()
    ephemeral_containers: tuple[ContainerReferences, ...] = ()
    volumes: tuple[VolumeReferences, ...] = ()
    resource_claims: tuple[ResourceClaimName, ...] = ()


class RunningImage(Model, frozen=True):
    name: str = ""
    image_id: str = field(default="", name="imageID")


class ReferencesStatus(Model, frozen=True):
    phase: str = ""
    container_statuses: tuple[RunningImage, ...] = ()
    init_container_statuses: tuple[RunningImage, ...] = ()
    ephemeral_container_statuses: tuple[RunningImage, ...] = ()
    resource_claim_statuses: tuple[ResourceClaimName, ...] = ()
    extended_resource_claim_status: ResourceClaimName | None = None


class ReferencesMeta(Meta, frozen=True):
    annotations: PodAnnotations = PodAnnotations()


class PodReferences(KubeObject, frozen=True):
    metadata: ReferencesMeta
    spec: ReferencesSpec = ReferencesSpec()
    status: ReferencesStatus = ReferencesStatus()

    def nodes(self) -> tuple[str, ...]:
        return (self.spec.node_name,)

    @property
    def all_containers(self) -> tuple[ContainerReferences, ...]:
        return self.spec.init_containers + self.spec.containers + self.spec.ephemeral_containers


class AuthenticationConfig(KubeObject, frozen=True):
    """The ConfigMap kube-system/extension-apiserver-authentication, which holds public certificates."""

    data: dict[str, str] = {}
