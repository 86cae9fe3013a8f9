"""Cameras and Gocators, and the files that their inspections load."""

from collections.abc import AsyncIterator

from cellctl.cell.acquisition import camera_options
from cellctl.commissioning.doctor.diagnosis import Diagnosis, fine, note, problem
from cellctl.commissioning.examiners import examiner_for
from cellctl.errors import CellctlError
from cellctl.referencing.calibration.model import load_calibration
from cellctl.referencing.frame_checks import frame_fault
from cellctl.settings.forming import FormingInspection
from cellctl.settings.referencing import ReferencingInspection
from cellctl.settings.secrets import SecretError
from drivers.camera.camera import Camera, list_cameras
from drivers.camera.frame import Pixels
from drivers.camera.options import Producer
from drivers.errors import AcquisitionError, DeviceError
from drivers.gocator import control
from drivers.gocator.channels import ControlChannel
from drivers.gocator.client import Gocator
from drivers.gocator.options import GocatorOptions
from drivers.gocator.scan import PointCloud
from drivers.liveness import Liveness

ACQUISITION_S = 10.0
_ONLY_THE_PLC = note("nothing was acquired, since only the PLC can fire a hardware trigger")


async def check_files(inspection: ReferencingInspection | FormingInspection) -> AsyncIterator[Diagnosis]:
    try:
        examiner_for(inspection)
    except CellctlError as error:
        yield problem(error, "Restore the file, or make it again")
        return
    if inspection.kind == "forming":
        yield fine("the model and the references load")
    elif inspection.calibration:
        yield fine("the model and the calibration load")
    elif inspection.mm_per_px:
        yield note(
            "a plain `mm_per_px` corrects no distortion, and gives offsets from the image's centre",
            "Before a robot acts on them, run `cellctl calibrate` and set `calibration`",
        )
    else:
        yield problem("without millimetres every request is invalid", "Set `calibration` or `mm_per_px`")


async def check_camera(inspection: ReferencingInspection, producer: Producer) -> AsyncIterator[Diagnosis]:
    try:
        cameras = await list_cameras(producer)
    except DeviceError as error:
        yield problem(
            error, "Install the vendor's GenTL producer, and set `camera.producer` to its .cti file"
        )
        return
    if cameras:
        yield fine(f"found {'; '.join(map(str, cameras))}")
    camera = Camera(camera_options(inspection.camera), producer)
    try:
        await camera.open()
        yield fine(f"opened {camera.serial}, with every feature accepted")
        pixels = None
        if inspection.camera.trigger == "software":
            pixels = (await camera.acquire(lambda: None, ACQUISITION_S)).pixels
        yield _ONLY_THE_PLC if pixels is None else _judge_frame(pixels, inspection)
        if misfit := _calibration_misfit(inspection, camera.serial, pixels):
            yield problem(misfit, "Calibrate this camera, with these features")
    except DeviceError as error:
        yield problem(error, "Check `camera.serial` and `camera.features`; close the vendor's viewer")
    except AcquisitionError as error:
        yield problem(error, "Check the exposure time; for GigE, the packet size and the firewall")
    finally:
        await camera.close()


def _judge_frame(pixels: Pixels, inspection: ReferencingInspection) -> Diagnosis:
    frame = f"took a frame of {pixels.shape[1]} x {pixels.shape[0]} px"
    if fault := frame_fault(pixels, max(recipe.max_blur_px for recipe in inspection.recipes.values())):
        return note(f"{frame}; {fault[1]}", f"If a part is in place: {fault[0].advice.lower()}")
    return fine(frame)


def _calibration_misfit(inspection: ReferencingInspection, serial: str, pixels: Pixels | None) -> str | None:
    if inspection.calibration is None:
        return None
    calibration = load_calibration(inspection.calibration)
    if calibration.camera_serial != serial:
        return f"the calibration is for camera {calibration.camera_serial}, not {serial}"
    return None if pixels is None else calibration.size_mismatch(pixels.shape)


async def check_gocator(inspection: FormingInspection) -> AsyncIterator[Diagnosis]:
    settings = inspection.gocator
    try:
        password = settings.password.read() if settings.password else None
    except SecretError as error:
        yield problem(error, "Put the password where `gocator.password` says")
        return
    options = GocatorOptions(**settings.model_dump(exclude={"password"}), password=password)
    gocator = Gocator(options)
    try:
        await gocator.open()
        assert gocator.info is not None
        yield fine(
            f"{gocator.info.part_number}, serial {gocator.info.serial}, firmware {gocator.info.firmware}"
        )
        yield await _test_scan(gocator) if settings.trigger == "software" else _ONLY_THE_PLC
    except DeviceError as error:
        yield problem(error, "Check `gocator.host`, the cable, and that this PC is in the sensor's subnet")
        return
    finally:
        await gocator.close()
    if wanted := {control.job_name(recipe.job) for recipe in inspection.recipes.values() if recipe.job}:
        yield await _check_jobs(options, wanted)


async def _test_scan(gocator: Gocator) -> Diagnosis:
    try:
        scan = await gocator.acquire(lambda: None, ACQUISITION_S)
    except AcquisitionError as error:
        return problem(
            error, "In its job: Surface mode, software trigger, and the surface as Ethernet output"
        )
    if isinstance(scan.surface, PointCloud):
        return fine("took a scan, as a point cloud")
    return fine(f"took a scan of {scan.surface.raw.shape[1]} x {scan.surface.raw.shape[0]} points")


async def _check_jobs(options: GocatorOptions, wanted: set[str]) -> Diagnosis:
    """They are listed and not loaded, which would throw away unsaved changes to the live job."""
    channel = ControlChannel(Liveness(), options.timeout_s)
    try:
        await channel.connect(options.host, options.control_port)
        listing = await channel.request(control.Command.LIST_FILES, control.NAME.pack(b"job"))
        jobs = [job for job in control.decode_job_names(listing) if not job.startswith("_")]
    except DeviceError as error:
        return note(f"its jobs could not be listed: {error}", f"See that it has {', '.join(sorted(wanted))}")
    finally:
        channel.close()
    if missing := sorted(wanted.difference(jobs)):
        found = f"it has no job {', '.join(missing)}; its jobs are {', '.join(jobs) or 'none'}"
        return problem(found, "Save the job under that name, or change the recipe's `job`")
    return fine(f"it has every recipe's job: {', '.join(sorted(wanted))}")
