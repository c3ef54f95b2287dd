"""Volume sources, claims, attachments and CSI registration."""

from msgspec import field

from inspector.model.meta import (
    AnnotatedMeta,
    Condition,
    KubeObject,
    LabelledMeta,
    LabelSelector,
    Meta,
    Model,
    NodeSelector,
    ObjectReference,
    Present,
    Time,
    WithMessage,
)

# It still overrides storageClassName.
_BETA_CLASS = "volume.beta.kubernetes.io/storage-class"


class SecretReference(Model, frozen=True):
    namespace: str = ""
    name: str = ""


class CSISource(Model, frozen=True):
    driver: str = ""
    volume_handle: str = ""
    node_stage_secret_ref: SecretReference | None = None
    node_publish_secret_ref: SecretReference | None = None
    node_expand_secret_ref: SecretReference | None = None


class VolumeIDSource(Model, frozen=True):
    volume_id: str = field(default="", name="volumeID")
    read_only: bool = False
    secret_ref: SecretReference | None = None


class GCEDiskSource(Model, frozen=True):
    pd_name: str = ""
    read_only: bool = False


class AzureDiskSource(Model, frozen=True):
    disk_uri: str = field(default="", name="diskURI")
    kind: str = "Managed"  # the server always sets it


class AzureFileSource(Model, frozen=True):
    secret_name: str = ""
    secret_namespace: str = ""
    share_name: str = ""


class VsphereSource(Model, frozen=True):
    volume_path: str = ""


class ISCSISource(Model, frozen=True):
    target_portal: str = ""
    iqn: str = ""
    lun: int = 0
    read_only: bool = False
    secret_ref: SecretReference | None = None


class FCSource(Model, frozen=True):
    target_wwns: tuple[str, ...] = field(default=(), name="targetWWNs")
    lun: int | None = None
    wwids: tuple[str, ...] = ()


class OtherSource(Model, frozen=True):
    secret_ref: SecretReference | None = None


class RBDSource(OtherSource, frozen=True):
    pool: str = "rbd"
    image: str = ""
    monitors: tuple[str, ...] = ()
    read_only: bool = False


class VolumeSource(Model, frozen=True):
    """The sources that a pod's volume and a PersistentVolume have in common."""

    csi: CSISource | None = None
    aws_elastic_block_store: VolumeIDSource | None = None
    gce_persistent_disk: GCEDiskSource | None = None
    azure_disk: AzureDiskSource | None = None
    azure_file: AzureFileSource | None = None
    cinder: VolumeIDSource | None = None
    vsphere_volume: VsphereSource | None = None
    portworx_volume: VolumeIDSource | None = None
    iscsi: ISCSISource | None = None
    fc: FCSource | None = None
    nfs: Present | None = None
    glusterfs: Present | None = None
    cephfs: OtherSource | None = None
    rbd: RBDSource | None = None
    flex_volume: OtherSource | None = None


class VolumeNodeAffinity(Model, frozen=True):
    required: NodeSelector | None = None


class PersistentVolumeSpec(VolumeSource, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, str] | None = None
    claim_ref: ObjectReference | None = None
    node_affinity: VolumeNodeAffinity | None = None
    storage_class_name: str = ""
    volume_mode: str = ""
    volume_attributes_class_name: str = ""
    local: Present | None = None
    host_path: Present | None = None
    scale_io: OtherSource | None = field(default=None, name="scaleIO")
    storageos: OtherSource | None = None


class PersistentVolumeAnnotations(Model, frozen=True):
    azure_resource_group: str = field(default="", name="kubernetes.io/azure-file-resource-group")
    storage_class: str | None = field(default=None, name=_BETA_CLASS)


class PersistentVolumeMeta(LabelledMeta, frozen=True):
    annotations: PersistentVolumeAnnotations = PersistentVolumeAnnotations()


class PhaseStatus(Model, frozen=True):
    phase: str = ""


class PersistentVolumeStatus(PhaseStatus, frozen=True):
    last_phase_transition_time: Time = None


class PersistentVolume(KubeObject, frozen=True):
    metadata: PersistentVolumeMeta
    spec: PersistentVolumeSpec = PersistentVolumeSpec()
    status: PersistentVolumeStatus = PersistentVolumeStatus()

    @property
    def is_local(self) -> bool:
        """Whether it is a folder or a disk of one machine."""
        return self.spec.local is not None or self.spec.host_path is not None

    @property
    def storage_class(self) -> str:
        annotated = self.metadata.annotations.storage_class
        return self.spec.storage_class_name if annotated is None else annotated


class ClaimResources(Model, frozen=True):
    requests: dict[str, str] = {}


class ClaimRequest(Model, frozen=True):
    """What a claim, or the template of one, asks of a volume."""

    resources: ClaimResources = ClaimResources()
    access_modes: tuple[str, ...] = ()
    volume_mode: str = ""
    volume_attributes_class_name: str = ""
    selector: LabelSelector | None = None


class ClaimSpec(ClaimRequest, frozen=True):
    volume_name: str = ""
    storage_class_name: str = ""


class ClaimTemplateSpec(ClaimRequest, frozen=True):
    storage_class_name: str | None = None  # None asks for the default class


class ClaimTemplate(Model, frozen=True):
    spec: ClaimTemplateSpec = ClaimTemplateSpec()


class HealthCondition(Model, frozen=True):
    """Something that a CSI driver finds wrong with a volume, from 1.37."""

    status: str = ""  # Inaccessible, DataLoss or Degraded
    reason: str = ""


class HealthReport(Model, frozen=True):
    """A driver's word on one volume, in the status of a claim or, with the volume's name, of a pod."""

    name: str = ""
    health_conditions: tuple[HealthCondition, ...] = ()


class ClaimStatus(PhaseStatus, frozen=True):
    capacity: dict[str, str] = {}
    conditions: tuple[Condition, ...] = ()
    allocated_resource_statuses: dict[str, str] = {}
    health_status: HealthReport | None = None


class ClaimAnnotations(Model, frozen=True):
    provisioner: str = field(default="", name="volume.kubernetes.io/storage-provisioner")
    selected_node: str = field(default="", name="volume.kubernetes.io/selected-node")
    bind_completed: str | None = field(default=None, name="pv.kubernetes.io/bind-completed")
    storage_class: str | None = field(default=None, name=_BETA_CLASS)


class ClaimMeta(Meta, frozen=True):
    annotations: ClaimAnnotations = ClaimAnnotations()


class PersistentVolumeClaim(KubeObject, frozen=True):
    metadata: ClaimMeta
    spec: ClaimSpec = ClaimSpec()
    status: ClaimStatus = ClaimStatus()

    @property
    def storage_class(self) -> str:
        annotated = self.metadata.annotations.storage_class
        return self.spec.storage_class_name if annotated is None else annotated


class AttachmentSource(Model, frozen=True):
    persistent_volume_name: str = ""
    inline_volume_spec: PersistentVolumeSpec | None = None


class AttachmentSpec(Model, frozen=True):
    attacher: str = ""
    node_name: str = ""
    source: AttachmentSource = AttachmentSource()


class VolumeError(WithMessage, frozen=True):
    time: Time = None
    message: str = ""
    error_code: int | None = None  # the driver's gRPC status


class AttachmentStatus(Model, frozen=True):
    attached: bool = False
    attach_error: VolumeError | None = None
    detach_error: VolumeError | None = None


class AttachmentAnnotations(Model, frozen=True):
    node_id: str = field(default="", name="csi.alpha.kubernetes.io/node-id")


class AttachmentMeta(Meta, frozen=True):
    annotations: AttachmentAnnotations = AttachmentAnnotations()


class VolumeAttachment(KubeObject, frozen=True):
    metadata: AttachmentMeta
    spec: AttachmentSpec = AttachmentSpec()
    status: AttachmentStatus = AttachmentStatus()

    def nodes(self) -> tuple[str, ...]:
        return (self.spec.node_name,)


class VolumeNodeResources(Model, frozen=True):
    count: int | None = None


class CSINodeDriver(Model, frozen=True):
    name: str = ""
    node_id: str = field(default="", name="nodeID")
    topology_keys: tuple[str, ...] | None = None
    allocatable: VolumeNodeResources | None = None

    @property
    def limit(self) -> int | None:
        return self.allocatable.count if self.allocatable else None


class CSINodeSpec(Model, frozen=True):
    drivers: tuple[CSINodeDriver, ...] | None = None


class CSINode(KubeObject, frozen=True):
    metadata: AnnotatedMeta
    spec: CSINodeSpec = CSINodeSpec()

    def nodes(self) -> tuple[str, ...]:
        return (self.metadata.name,)

    @property
    def drivers(self) -> tuple[CSINodeDriver, ...]:
        return self.spec.drivers or ()

    def driver(self, name: str) -> CSINodeDriver | None:
        return next((driver for driver in self.drivers if driver.name == name), None)


class CSIDriverSpec(Model, frozen=True):
    attach_required: bool = True
    node_allocatable_update_period_seconds: int | None = None  # if set, the kubelet keeps the attach limit current
    storage_capacity: bool = False
    prevent_pod_scheduling_if_missing: bool = False


class CSIDriver(KubeObject, frozen=True):
    spec: CSIDriverSpec = CSIDriverSpec()


class TopologyRequirement(Model, frozen=True):
    key: str = ""
    values: tuple[str, ...] = ()


class TopologyTerm(Model, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClassAnnotations(Model, frozen=True):
    is_default: str = field(default="", name="storageclass.kubernetes.io/is-default-class")
    is_default_beta: str = field(default="", name="storageclass.beta.kubernetes.io/is-default-class")


class StorageClassMeta(Meta, frozen=True):
    annotations: StorageClassAnnotations = StorageClassAnnotations()


class StorageClass(KubeObject, frozen=True):
    metadata: StorageClassMeta
    provisioner: str = ""
    volume_binding_mode: str = ""
    allowed_topologies: tuple[TopologyTerm, ...] = ()

    @property
    def waits_for_pod(self) -> bool:
        return self.volume_binding_mode == "WaitForFirstConsumer"

    @property
    def is_default(self) -> bool:
        annotations = self.metadata.annotations
        return "true" in (annotations.is_default, annotations.is_default_beta)


class CSIStorageCapacity(KubeObject, frozen=True):
    """How much a driver can still provision of one class, for the nodes that `node_topology` selects."""

    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: str | None = None
    maximum_volume_size: str | None = None
